// The statistics of one series. One Merge serves threads, processes, time buckets and hosts.
#pragma once

#include <cstdint>

#include "daemon/model/histogram.h"

namespace ringside::model {

// A sum that keeps what rounding took from it. Whole numbers stay exact far past 2^64, so that
// totals of nanoseconds do not depend on the order of merging.
struct Sum {
  double rounded = 0;
  double error = 0;

  static Sum OfWhole(uint64_t whole);

  void Add(double value);
  void Merge(const Sum& other);
  // Clamped to the range of the result.
  uint64_t Whole() const;

  bool operator==(const Sum&) const = default;
};

// The occurrences that were seen one by one. Only `count` means anything while it is 0.
struct Distribution {
  uint64_t count = 0;
  double min = 0;
  double max = 0;
  double mean = 0;
  // The summed squared distance from the mean. A sum of squares would lose the deviation of long,
  // nearly equal durations.
  double m2 = 0;
  Histogram histogram;

  void Add(double value);
  void Merge(const Distribution& other);

  // The population's.
  double Stddev() const;
  // The nearest-rank percentile, for a share from 0 to 1, within 1% of a recorded value.
  double Quantile(double share) const;
};

// Occurrences that are known to be missing from a count.
struct Missing {
  uint64_t sampled_out = 0;
  uint64_t dropped = 0;
  uint64_t refused = 0;

  void Merge(const Missing& other);
};

struct Aggregate {
  // Every occurrence. For live processes these come from ledgers, which cannot overflow.
  uint64_t count = 0;
  Sum sum;
  // Nanoseconds since the Unix epoch, or 0 where unknown.
  int64_t first_seen_ns = 0;
  int64_t last_seen_ns = 0;
  // For live processes this comes from rings, and may cover fewer occurrences than `count`.
  Distribution recorded;
  Missing missing;

  // Counts and records one occurrence of a finite value.
  void Add(double value);
  void SeenAt(int64_t time_ns);
  void Merge(const Aggregate& other);

  uint64_t LedgerOnly() const { return count > recorded.count ? count - recorded.count : 0; }
};

}  // namespace ringside::model
