// The client's names for kernels, copies and memsets. They are those of torch.profiler.
#pragma once

#include <ringside/hooks.h>

#include <cstdint>
#include <string>
#include <unordered_map>

namespace ringside::cuda {

class WorkNames {
 public:
  ringside_id OfKernel(const char* symbol, uint32_t device);
  // The kinds are CUPTI's.
  ringside_id OfCopy(uint8_t copy_kind, uint8_t source_kind, uint8_t target_kind, uint32_t device);
  ringside_id OfMemset(uint8_t target_kind, uint32_t device);

 private:
  struct Kernel {
    std::string symbol;
    uint32_t device = 0;
    ringside_id id = 0;
  };

  // Only a hint: an unloaded module's addresses serve other names.
  std::unordered_map<uintptr_t, Kernel> kernels_;
  std::unordered_map<uint64_t, ringside_id> transfers_;
};

}  // namespace ringside::cuda
