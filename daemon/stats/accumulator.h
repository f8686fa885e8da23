// Gathers a model::Distribution at a few nanoseconds a value.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <memory>
#include <span>
#include <vector>

#include "daemon/model/aggregate.h"

namespace ringside::stats {

// The common case divides nothing and searches nothing. Moments are summed in blocks, round the
// mean of what came before, which keeps the deviation of long, nearly equal durations. Buckets are
// counted in a dense window that grows only as values pay for it, so rare names stay small.
class Accumulator {
 public:
  // `value` is finite.
  void Add(double value) {
    if (block_room_-- == 0) [[unlikely]] {
      StartBlock(value);
    }
    min_ = std::min(min_, value);
    max_ = std::max(max_, value);
    const double distance = value - center_;
    block_sum_ += distance;
    block_squares_ += distance * distance;
    const int32_t index = model::Histogram::IndexOf(value);
    if (const auto slot = static_cast<uint32_t>(index - window_start_); slot < window_size_)
        [[likely]] {
      ++window_[slot];
    } else {
      AddOutside(index);
    }
  }

  // The same as adding each, in a third of the time.
  void AddAll(std::span<const uint32_t> values);

  uint64_t count() const { return before_.count + (block_size_ - block_room_); }
  bool empty() const { return block_size_ == 0; }

  // Leaves this empty, and frees its memory.
  model::Distribution Take();

 private:
  void StartBlock(double value);
  void FoldBlock();
  void AddOutside(int32_t index);
  void FoldOutside();
  void FoldWindow();

  // What Add touches comes first, and fits a cache line.
  uint32_t block_room_ = 0;
  uint32_t block_size_ = 0;
  int32_t window_start_ = 0;
  uint32_t window_size_ = 0;
  std::unique_ptr<uint32_t[]> window_;
  double min_ = std::numeric_limits<double>::infinity();
  double max_ = -std::numeric_limits<double>::infinity();
  double center_ = 0;
  double block_sum_ = 0;
  double block_squares_ = 0;

  // Bucket indices that missed the window.
  std::vector<int32_t> outside_;
  // The moments of earlier blocks, and the buckets that are counted nowhere else.
  model::Distribution before_;
};

}  // namespace ringside::stats
