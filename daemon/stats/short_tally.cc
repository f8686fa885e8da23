#include "daemon/stats/short_tally.h"

#include <algorithm>
#include <array>

namespace ringside::stats {
namespace {

// Finds each span's counter, and returns the highest.
RINGSIDE_VECTORIZED uint32_t PlaceSpans(const model::NameId* __restrict names,
                                        const int64_t* __restrict durations_ns, uint32_t count,
                                        uint32_t name_count, uint32_t* __restrict places) {
  const uint32_t first_spare = name_count * ShortTally::kLimitNs;
  uint32_t highest = 0;
  for (uint32_t i = 0; i < count; ++i) {
    const auto low_ns = static_cast<uint32_t>(durations_ns[i]);
    const auto high_ns = static_cast<uint32_t>(durations_ns[i] >> 32);
    const bool counts = (high_ns == 0) & (low_ns < ShortTally::kLimitNs) & (names[i] < name_count);
    places[i] = counts ? (names[i] * ShortTally::kLimitNs) + low_ns
                       : first_spare + (i % ShortTally::kSpares);
    highest = std::max(highest, places[i]);
  }
  return highest;
}

}  // namespace

std::span<const uint32_t> ShortTally::Add(const model::SpanColumns& spans) {
  const size_t count = spans.size();
  const uint32_t first_spare = names_ * kLimitNs;
  spans_ += count;
  places_.resize(count);
  uint32_t* const places = places_.data();
  const uint32_t highest =
      PlaceSpans(spans.names.data(), spans.durations_ns.data(), count, names_, places);

  // Where a load may not pass a store whose address is unknown, as in many virtual machines, it is
  // twice as fast to load several addresses first.
  constexpr size_t kGroup = 8;
  uint32_t* const counters = counters_.data();
  size_t done = 0;
  for (; done + kGroup <= count; done += kGroup) {
    std::array<uint32_t, kGroup> group;
#pragma GCC unroll 8
    for (size_t i = 0; i < kGroup; ++i) group[i] = places[done + i];
#pragma GCC unroll 8
    for (const uint32_t place : group) ++counters[place];
  }
  for (; done < count; ++done) ++counters[places[done]];

  if (highest < first_spare) return {};
  size_t left = 0;
  for (uint32_t i = 0; i < count; ++i) {
    // Without a branch, which mixed durations would mislead.
    const bool is_left = places[i] >= first_spare;
    places[left] = i;
    left += static_cast<size_t>(is_left);
  }
  return {places, left};
}

model::Distribution ShortTally::DistributionOf(model::NameId name) const {
  model::Distribution all;
  for (uint32_t duration_ns = 0; duration_ns < kLimitNs; ++duration_ns) {
    const uint32_t count = counters_[(name * kLimitNs) + duration_ns];
    if (count == 0) continue;
    const double value = duration_ns;
    all.Merge({.count = count, .min = value, .max = value, .mean = value});
    all.histogram.Add(model::Histogram::IndexOf(value), count);
  }
  return all;
}

}  // namespace ringside::stats
