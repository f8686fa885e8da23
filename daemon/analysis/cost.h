// The time that something takes in a step or a call, in figures that two runs or ranks compare by.
#pragma once

#include <cstdint>
#include <vector>

#include "daemon/model/aggregate.h"

namespace ringside::analysis {

// Other programs only ever add time, so the low end of a distribution says most about the program.
struct Cost {
  // `seen` has a value for each of `units` in which the thing occurred. It costs 0 in the others.
  static Cost Of(const model::Distribution& seen, uint64_t units);

  // As if both occurred in the same units.
  Cost& operator+=(const Cost& other);
  Cost Times(double factor) const;

  // The 2nd, 10th, 50th and 75th percentile, each times `presence`.
  double least = 0;
  double low = 0;
  double usual = 0;
  double high = 0;
  double mean = 0;
  // Standard errors.
  double usual_error = 0;
  double mean_error = 0;
  // The share of the units in which it occurred, and their number.
  double presence = 0;
  uint64_t samples = 0;
};

// Of any values; 0 if there are none.
double Median(std::vector<double> values);

}  // namespace ringside::analysis
