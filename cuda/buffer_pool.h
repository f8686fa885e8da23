// The memory that CUPTI writes its records into.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <mutex>
#include <optional>
#include <span>
#include <unordered_set>
#include <vector>

namespace ringside::cuda {

// CUPTI's callbacks take its lock, so nothing is called while that is held.
class BufferPool {
 public:
  // About 1,000 launches. CUPTI keeps a buffer until all of its work has finished.
  static constexpr size_t kBufferBytes = 256 << 10;

  enum class Returned : uint8_t { kQueued, kQueuedOnMany, kNoRoom, kForeign };

  // Never refuses, because that can crash CUPTI before 12.9. Null only if there is no memory.
  uint8_t* Lend();
  // Unless it is kNoRoom, the buffer is no longer the caller's.
  Returned Return(std::span<uint8_t> filled);
  std::optional<std::span<uint8_t>> TakeFilled();
  // For the one who takes them.
  std::vector<std::span<uint8_t>> PeekFilled() const;
  void Recycle(uint8_t* buffer);

  size_t lent() const;
  uint64_t ever_lent() const;

 private:
  mutable std::mutex mutex_;
  std::vector<uint8_t*> spare_;
  std::unordered_set<uint8_t*> lent_;
  std::deque<std::span<uint8_t>> filled_;
  uint64_t ever_lent_ = 0;
};

}  // namespace ringside::cuda
