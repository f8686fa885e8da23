// A stand-in for libcuda.so.1. Its devices run work in real time, and do nothing.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>

namespace fake {

struct Work {
  enum class Kind : uint8_t { kKernel, kCopy, kMemset };

  Kind kind = Kind::kKernel;
  const char* name = nullptr;
  int64_t duration_ns = 0;
  // On CLOCK_MONOTONIC. The launch puts it off until its stream is free.
  int64_t start_ns = 0;
  uint32_t device = 0;
  uint32_t stream = 7;
  std::array<int32_t, 3> grid = {1, 1, 1};
  std::array<int32_t, 3> block = {1, 1, 1};
  uint64_t bytes = 0;
  // CUPTI's kinds of the copy, of its source and of its target.
  std::array<uint8_t, 3> route = {};
};

// One driver call, by CUPTI's id for it, with the work that it puts on devices.
using Observer = void (*)(uint32_t call, std::span<const Work> work);
void Observe(Observer observer);

void Call(uint32_t call, std::span<Work> work = {});
// Waits for one stream, or for all.
void Synchronise(std::optional<uint32_t> stream = {});
void SetCapturing(uint32_t stream, bool capturing);
// As cudaDeviceReset does: all events become invalid.
void ResetContext();

bool InInjection();
int64_t NowNs();

// Ends the process, as a real driver or CUPTI would sooner or later.
[[noreturn]] void Crash(const char* why);

}  // namespace fake
