#include "daemon/model/histogram.h"

#include <algorithm>
#include <cstdlib>

namespace ringside::model {

double Histogram::MiddleOf(int32_t index) {
  if (index == 0) return 0;
  const uint64_t lower_edge = static_cast<uint64_t>(std::abs(index)) << kDroppedBits;
  const auto middle = std::bit_cast<double>(lower_edge | uint64_t{1} << (kDroppedBits - 1));
  return index < 0 ? -middle : middle;
}

void Histogram::Add(int32_t index, uint64_t count) {
  if (count == 0) return;
  if (buckets_.empty() || buckets_.back().index < index) {
    buckets_.push_back({index, count});
    return;
  }
  const auto place = std::ranges::lower_bound(buckets_, index, {}, &Bucket::index);
  if (place->index == index) {
    place->count += count;
  } else {
    buckets_.insert(place, {index, count});
  }
}

void Histogram::Merge(const Histogram& other) {
  // A histogram that has merged a few others mostly has all the buckets of the next, so this adds
  // in place, and only then makes room for those that it lacks.
  const size_t old_size = buckets_.size();
  size_t ours = 0;
  for (const Bucket& bucket : other.buckets_) {
    while (ours < old_size && buckets_[ours].index < bucket.index) ++ours;
    if (ours < old_size && buckets_[ours].index == bucket.index) {
      buckets_[ours++].count += bucket.count;
    } else {
      buckets_.push_back(bucket);
    }
  }
  std::ranges::inplace_merge(buckets_, buckets_.begin() + static_cast<ptrdiff_t>(old_size), {},
                             &Bucket::index);
}

double Histogram::ValueAtRank(uint64_t rank) const {
  for (const Bucket& bucket : buckets_) {
    if (rank <= bucket.count) return MiddleOf(bucket.index);
    rank -= bucket.count;
  }
  return MiddleOf(buckets_.back().index);
}

}  // namespace ringside::model
