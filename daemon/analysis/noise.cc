// The constants were fitted to real PyTorch runs; tests/bench/diff_accuracy.py measures them.

#include "daemon/analysis/noise.h"

#include <cmath>
#include <utility>
#include <vector>

namespace ringside::analysis {
namespace {

// Histograms cannot tell less apart.
constexpr double kLeastShift = 0.04;
constexpr double kLeastSpread = 0.01;
// Where times vary more than this within runs, their low end still repeats this well.
constexpr double kMostFloorWithinRuns = 0.24;
// How much further than its light names the machine may move a program's heavy ones.
constexpr double kMostUnevenDrift = 0.3;
// Names under this share of the whole are too light to judge the others by.
constexpr double kLightShare = 0.002;
// With fewer names, a majority says nothing; with many, not all can have changed.
constexpr size_t kFewNames = 5;
constexpr size_t kManyNames = 20;

// Heavier names count more, but no one of them decides.
template <typename Function>
double WeightedMedian(const std::vector<const CostPair*>& pairs, Function value_of) {
  std::vector<std::pair<double, double>> votes;
  double left = 0;
  for (const CostPair* pair : pairs) {
    votes.emplace_back(value_of(*pair), std::sqrt(pair->before.usual * pair->weight));
    left += votes.back().second / 2;
  }
  std::ranges::sort(votes);
  for (const auto& [value, weight] : votes) {
    left -= weight;
    if (left <= 0) return value;
  }
  return 0;
}

double UsualShiftOf(const CostPair& pair) { return std::log(pair.after.usual / pair.before.usual); }

double ShiftOf(const CostPair& pair) {
  return (std::log(pair.after.low / pair.before.low) + UsualShiftOf(pair)) / 2;
}

double SpreadOf(const CostPair& pair) {
  return std::log(pair.before.high / pair.before.least * pair.after.high / pair.after.least) / 2;
}

}  // namespace

Noise::Noise(std::span<const CostPair> pairs, double whole_ns, bool same_settings) {
  std::vector<const CostPair*> heavy;
  std::vector<double> all_shifts;
  for (const CostPair& pair : pairs) {
    if (!pair.InBoth()) continue;
    all_shifts.push_back(UsualShiftOf(pair));
    if (pair.before.usual * pair.weight >= kLightShare * whole_ns) heavy.push_back(&pair);
  }
  jitter_ = WeightedMedian(heavy, SpreadOf);
  most_rise_ = most_fall_ = kLeastShift + std::min(2 * jitter_, kMostUnevenDrift);
  if (all_shifts.size() >= kManyNames && same_settings) {
    // Most names of a large program are light ones, whose time does not depend on its data.
    const double machine = Median(std::move(all_shifts));
    const double most = kLeastShift + (15 * jitter_);
    most_rise_ = std::min(most, kMostUnevenDrift + (1.5 * std::max(machine, 0.0)));
    most_fall_ = std::min(most, kMostUnevenDrift + (1.5 * std::max(-machine, 0.0)));
  }
  if (heavy.size() < kFewNames) return;

  drift_ = WeightedMedian(heavy, ShiftOf);
  scatter_ = WeightedMedian(heavy, [&](const CostPair& pair) {
    return std::abs(ShiftOf(pair) - (drift_ * ExposureFor(SpreadOf(pair))));
  });
  // What moved further than the machine can explain is no evidence of the machine.
  if (drift_ > most_rise_ - kLeastShift || -drift_ > most_fall_ - kLeastShift) drift_ = 0;
}

double Noise::ExposureFor(double spread) const {
  const double ratio = (spread + kLeastSpread) / (jitter_ + kLeastSpread);
  return ratio < 0.25 ? 0.3 : std::sqrt(std::clamp(ratio, 1.0, 8.0));
}

double Noise::FloorFor(double spread) const {
  const double shared = std::min(ExposureFor(spread), 1.0);
  const double within_runs =
      std::min(kLeastShift + spread + (shared * jitter_), kMostFloorWithinRuns);
  return std::min(std::max(within_runs, 3 * shared * scatter_), std::max(most_rise_, most_fall_));
}

double Noise::ShiftBeyond(const CostPair& pair) const {
  const double sign = ShiftOf(pair) < 0 ? -1 : 1;
  const double shift = sign * ShiftOf(pair);
  const double size = std::min(shift, sign * UsualShiftOf(pair));
  if (size < kLeastShift) return 0;

  const double spread = SpreadOf(pair);
  const double most = sign > 0 ? most_rise_ : most_fall_;
  const double drift = std::min(sign * drift_ * ExposureFor(spread), most - kLeastShift);
  // A few samples say little of their own spread.
  const double doubt = 0.5 / static_cast<double>(pair.Samples());
  if (shift < std::min(drift + FloorFor(spread), most) + doubt) return 0;
  return sign * std::min(size, shift - drift);
}

}  // namespace ringside::analysis
