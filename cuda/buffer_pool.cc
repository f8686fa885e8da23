#include "cuda/buffer_pool.h"

#include <cstdlib>
#include <new>

namespace ringside::cuda {
namespace {

constexpr size_t kMostSpareBuffers = 64;
constexpr size_t kMostFilledBuffers = 512;
constexpr size_t kManyFilledBuffers = 8;

}  // namespace

uint8_t* BufferPool::Lend() {
  const std::lock_guard lock(mutex_);
  uint8_t* buffer = nullptr;
  if (spare_.empty()) {
    buffer = static_cast<uint8_t*>(std::malloc(kBufferBytes));
    if (buffer == nullptr) return nullptr;
  } else {
    buffer = spare_.back();
    spare_.pop_back();
  }
  try {
    spare_.reserve(kMostSpareBuffers);
    lent_.insert(buffer);
  } catch (const std::bad_alloc&) {
    std::free(buffer);
    return nullptr;
  }
  ++ever_lent_;
  return buffer;
}

BufferPool::Returned BufferPool::Return(std::span<uint8_t> filled) {
  const std::lock_guard lock(mutex_);
  if (lent_.erase(filled.data()) == 0) return Returned::kForeign;
  if (filled_.size() == kMostFilledBuffers) return Returned::kNoRoom;
  try {
    filled_.push_back(filled);
  } catch (const std::bad_alloc&) {
    return Returned::kNoRoom;
  }
  return filled_.size() == kManyFilledBuffers ? Returned::kQueuedOnMany : Returned::kQueued;
}

std::optional<std::span<uint8_t>> BufferPool::TakeFilled() {
  const std::lock_guard lock(mutex_);
  if (filled_.empty()) return std::nullopt;
  const std::span<uint8_t> filled = filled_.front();
  filled_.pop_front();
  return filled;
}

std::vector<std::span<uint8_t>> BufferPool::PeekFilled() const {
  const std::lock_guard lock(mutex_);
  return {filled_.begin(), filled_.end()};
}

void BufferPool::Recycle(uint8_t* buffer) {
  const std::lock_guard lock(mutex_);
  if (spare_.size() < kMostSpareBuffers) {
    spare_.push_back(buffer);
  } else {
    std::free(buffer);
  }
}

size_t BufferPool::lent() const {
  const std::lock_guard lock(mutex_);
  return lent_.size();
}

uint64_t BufferPool::ever_lent() const {
  const std::lock_guard lock(mutex_);
  return ever_lent_;
}

}  // namespace ringside::cuda
