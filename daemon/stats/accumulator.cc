#include "daemon/stats/accumulator.h"

#include <array>
#include <bit>
#include <utility>

#include "daemon/model/columns.h"

namespace ringside::stats {
namespace {

// Short enough that rounding stays negligible, even if a block's center is far from its values.
constexpr uint32_t kBlockSize = 4096;
// The window's counters are emptied long before they could wrap.
constexpr uint64_t kValuesPerWindow = uint64_t{1} << 31;
constexpr size_t kOutsideCapacity = 32;
// The window's width in buckets: what the first values may use, and what more values earn.
constexpr int32_t kFreeWidth = 192;
constexpr int32_t kMostWidth = 64 * 48;

// Histogram::IndexOf for what is not negative.
int32_t IndexOfWhole(int32_t value) {
  return static_cast<int32_t>(std::bit_cast<uint64_t>(static_cast<double>(value)) >>
                              model::Histogram::kDroppedBits);
}

struct RowSummary {
  int32_t least;
  int32_t most;
  // Of the distances from the least value, and so exact.
  uint64_t sum;
  uint64_t squares;
  // A bit for each value that is in another bucket than the first.
  uint32_t others;
};

constexpr auto kLaneBits = [] {
  std::array<uint32_t, std::tuple_size_v<Accumulator::Row>> bits;
  for (size_t i = 0; i < bits.size(); ++i) bits[i] = uint32_t{1} << i;
  return bits;
}();

RINGSIDE_VECTORIZED RowSummary Summarize(const Accumulator::Row& row,
                                         Accumulator::Row& __restrict indices) {
  int32_t least = Accumulator::kMostInRow;
  int32_t most = 0;
  uint32_t others = 0;
  const int32_t first_index = IndexOfWhole(row.front());
  for (size_t i = 0; i < row.size(); ++i) {
    least = std::min(least, row[i]);
    most = std::max(most, row[i]);
    indices[i] = IndexOfWhole(row[i]);
    others |= kLaneBits[i] & -static_cast<uint32_t>(indices[i] != first_index);
  }
  uint64_t sum = 0;
  uint64_t squares = 0;
  for (const int32_t value : row) {
    const auto excess = static_cast<uint32_t>(value - least);
    sum += excess;
    squares += uint64_t{excess} * excess;
  }
  return {least, most, sum, squares, others};
}

}  // namespace

void Accumulator::AddRow(const Row& row) {
  constexpr uint32_t kCount = std::tuple_size_v<Row>;
  if (block_room_ == 0) StartBlock(row.front());
  if (block_room_ < kCount) {
    for (const int32_t value : row) Add(value);
    return;
  }
  block_room_ -= kCount;

  Row indices;
  const RowSummary summary = Summarize(row, indices);
  min_ = std::min<double>(min_, summary.least);
  max_ = std::max<double>(max_, summary.most);
  // Moves the moments from the least value to the block's center.
  const double shift = summary.least - center_;
  const auto sum = static_cast<double>(summary.sum);
  const double shifted_sum = sum + (kCount * shift);
  block_sum_ += shifted_sum;
  block_squares_ += static_cast<double>(summary.squares) + (shift * (sum + shifted_sum));

  // Durations crowd into one bucket, and each increment of it would wait for the one before.
  uint32_t uncounted = UINT32_MAX;
  if (const auto slot = static_cast<uint32_t>(indices.front() - window_start_);
      slot < window_size_) {
    uncounted = summary.others;
    window_[slot] += std::popcount(~uncounted);
  }
  for (; uncounted != 0; uncounted &= uncounted - 1) Count(indices[std::countr_zero(uncounted)]);
}

void Accumulator::StartBlock(double value) {
  FoldBlock();
  if (before_.count % kValuesPerWindow == 0) FoldWindow();
  center_ = before_.count == 0 ? value : before_.mean;
  block_size_ = block_room_ = kBlockSize;
}

void Accumulator::FoldBlock() {
  const uint32_t count = block_size_ - block_room_;
  if (count == 0) return;
  const double offset = block_sum_ / count;
  before_.Merge({.count = count,
                 .min = min_,
                 .max = max_,
                 .mean = center_ + offset,
                 .m2 = std::max(block_squares_ - (block_sum_ * offset), 0.0)});
  block_sum_ = block_squares_ = 0;
}

void Accumulator::CountOutside(int32_t index) {
  // Zero is further from every duration than a window reaches.
  if (index == 0) {
    ++zeros_;
    return;
  }
  if (outside_.size() == outside_.capacity()) {
    outside_.reserve(outside_.empty() ? 4 : kOutsideCapacity);
  }
  outside_.push_back(index);
  if (outside_.size() == kOutsideCapacity) FoldOutside();
}

// Widens the window towards the values that missed it, as far as their number justifies. The rest
// go to the sparse histogram.
void Accumulator::FoldOutside() {
  std::ranges::sort(outside_);
  const auto width = static_cast<int32_t>(std::min<uint64_t>(kFreeWidth + count(), kMostWidth));
  const bool is_first = window_size_ == 0;
  int32_t start = is_first ? outside_[outside_.size() / 2] : window_start_;
  int32_t end = start + static_cast<int32_t>(std::max(window_size_, 1U));
  const int32_t reach = (width - (end - start)) / 2;
  const auto [lowest, highest] = std::pair(start - reach, end + reach);
  for (const int32_t index : outside_) {
    if (index < lowest || index >= highest) continue;
    start = std::min(start, index);
    end = std::max(end, index + 1);
  }

  const auto size = static_cast<uint32_t>(end - start);
  if (size != window_size_) {
    auto wider = std::make_unique<uint32_t[]>(size);
    if (!is_first) std::copy_n(window_.get(), window_size_, &wider[window_start_ - start]);
    window_ = std::move(wider);
    window_start_ = start;
    window_size_ = size;
  }
  for (const int32_t index : outside_) {
    if (index >= start && index < end) {
      ++window_[index - start];
    } else {
      before_.histogram.Add(index);
    }
  }
  outside_.clear();
}

void Accumulator::FoldWindow() {
  model::Histogram dense;
  for (uint32_t slot = 0; slot < window_size_; ++slot) {
    if (window_[slot] == 0) continue;
    dense.Add(window_start_ + static_cast<int32_t>(slot), std::exchange(window_[slot], 0));
  }
  dense.Add(0, std::exchange(zeros_, 0));
  before_.histogram.Merge(dense);
}

model::Distribution Accumulator::Take() {
  FoldBlock();
  std::ranges::sort(outside_);
  for (const int32_t index : outside_) before_.histogram.Add(index);
  FoldWindow();
  model::Distribution taken = std::move(before_);
  *this = Accumulator();
  return taken;
}

}  // namespace ringside::stats
