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

// Most names do not change, so what they do together is the machine's drift. How a name varies
// within a run tells how much of the machine it feels: one that is bound by memory feels its
// neighbours most, and a wait hardly at all. On a steady machine, a shift of everything is a
// change.
class Noise {
 public:
  Noise(std::span<const CostPair> pairs, double whole_ns, bool same_settings);

  // The part of the pair's shift that is not drift; 0 unless it stands out. Only if InBoth.
  double ShiftBeyond(const CostPair& pair) const;

  // Of the usual name.
  double drift() const { return drift_; }
  double floor() const { return FloorFor(jitter_); }

 private:
  // For a name with that spread: how many times the drift it follows, and how far it may stray.
  double ExposureFor(double spread) const;
  double FloorFor(double spread) const;

  double drift_ = 0;
  // How far the usual name is from its share of the drift.
  double scatter_ = 0;
  // The usual name's spread within a run.
  double jitter_ = 0;
  // A rise or fall past these is never put down to the machine.
  double most_rise_ = 0;
  double most_fall_ = 0;
};

}  // namespace ringside::analysis
