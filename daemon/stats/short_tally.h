// Counts short spans by name and exact duration. A thread can record millions of spans a second
// only if they are short, so those are the ones whose cost matters: here it is one increment.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "daemon/model/aggregate.h"
#include "daemon/model/spans.h"

namespace ringside::stats {

class ShortTally {
 public:
  // Shorter durations are counted. Not a power of two, or every name's counter of one duration
  // would compete for the same place in the cache.
  static constexpr uint32_t kLimitNs = 528;
  // More could wrap a counter.
  static constexpr uint64_t kMostSpans = UINT32_MAX;

  // What is not counted takes turns among these counters, which spares the loop a branch.
  static constexpr uint32_t kSpares = 8;

  static size_t BytesFor(size_t names) { return names * kLimitNs * sizeof(uint32_t); }

  // For the names below `names`.
  explicit ShortTally(size_t names) : names_(names), counters_((names * kLimitNs) + kSpares) {}

  // Returns the indices of the spans that it did not count. They last until the next call.
  std::span<const uint32_t> Add(const model::SpanColumns& spans);

  model::Distribution DistributionOf(model::NameId name) const;
  size_t names() const { return names_; }
  // How many it was given.
  uint64_t spans() const { return spans_; }

 private:
  uint32_t names_;
  uint64_t spans_ = 0;
  std::vector<uint32_t> counters_;
  model::Column<uint32_t> places_;
};

}  // namespace ringside::stats
