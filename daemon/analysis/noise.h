// How far identical runs would differ, as told by the two runs that are compared. Shifts are the
// logarithms of factors.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "daemon/analysis/profile.h"

namespace ringside::analysis {

// One name in both runs.
struct CostPair {
  bool InBoth() const { return before.least > 0 && after.least > 0; }
  uint64_t Samples() const { return std::min(before.samples, after.samples); }

  Profile::Key key;
  Cost before;
  Cost after;
  // What turns those into the cost of a step, or of the whole run.
  double weight = 1;
};

// Most names do not change, so what they do together is the machine's drift, and how they scatter
// round it is the noise floor. That is believed only as far as the runs also vary within
// themselves: on a steady machine, a shift of everything is a change.
class Noise {
 public:
  Noise(std::span<const CostPair> pairs, double whole_ns, bool same_settings);

  // The part of the pair's shift that is not drift; 0 unless it stands out. Only if InBoth.
  double ShiftBeyond(const CostPair& pair) const;

  double drift() const { return drift_; }
  double floor() const { return FloorFor(1); }

 private:
  using Level = double Cost::*;

  // `exposure` is the share of the machine's noise that reaches a name.
  double FloorFor(double exposure) const;

  // The percentile on which the runs agree best.
  Level level_ = &Cost::low;
  double drift_ = 0;
  double scatter_ = 0;
  // The usual name's spread within a run.
  double jitter_ = 0;
  // A rise or fall past these is never put down to the machine.
  double most_rise_ = 0;
  double most_fall_ = 0;
};

}  // namespace ringside::analysis
