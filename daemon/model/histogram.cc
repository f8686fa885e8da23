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
  if (other.buckets_.empty()) return;
  std::vector<Bucket> merged;
  merged.reserve(buckets_.size() + other.buckets_.size());
  auto ours = buckets_.begin();
  for (Bucket bucket : other.buckets_) {
    while (ours != buckets_.end() && ours->index < bucket.index) merged.push_back(*ours++);
    if (ours != buckets_.end() && ours->index == bucket.index) bucket.count += (ours++)->count;
    merged.push_back(bucket);
  }
  merged.insert(merged.end(), ours, buckets_.end());
  buckets_ = std::move(merged);
}

double Histogram::ValueAtRank(uint64_t rank) const {
  for (const Bucket& bucket : buckets_) {
    if (rank <= bucket.count) return MiddleOf(bucket.index);
    rank -= bucket.count;
  }
  return MiddleOf(buckets_.back().index);
}

}  // namespace ringside::model
