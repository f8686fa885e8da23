#include "daemon/store/series_sum.h"

#include <algorithm>

namespace ringside::store {

void SeriesSum::Add(BlockReader& block) {
  constexpr uint32_t kSparseParts = 32;
  if (parts_++ == 0) {
    aggregate_ = block.Whole();
  } else {
    aggregate_.Merge(block.Whole(&dense_));
  }
  if (parts_ == kSparseParts) MakeDense();
  permanent_ |= block.permanent();
  host_only_ |= block.host_only();
}

void SeriesSum::MakeDense() {
  // A factor of two, and of 256.
  constexpr int32_t kMargin = 64;
  constexpr int32_t kFarthest = 512;
  const auto buckets = aggregate_.recorded.histogram.buckets();
  if (buckets.empty()) return;
  const int32_t middle = buckets[buckets.size() / 2].index;
  dense_.first_index = std::max(buckets.front().index - kMargin, middle - kFarthest);
  const int32_t last_index = std::min(buckets.back().index + kMargin, middle + kFarthest);
  dense_.counts.resize(last_index - dense_.first_index + 1);
}

void SeriesSum::MoveTo(model::Row& row) {
  model::Histogram counted;
  int32_t index = dense_.first_index;
  for (const uint64_t count : dense_.counts) counted.Add(index++, count);
  aggregate_.recorded.histogram.Merge(counted);
  row.aggregate = std::move(aggregate_);
  row.permanent = permanent_;
  row.host_only = host_only_;
}

}  // namespace ringside::store
