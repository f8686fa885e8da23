// The constants were fitted to real PyTorch runs; tests/bench/diff_accuracy.py measures them.

#include "daemon/analysis/noise.h"

#include <cmath>
#include <utility>
#include <vector>

namespace ringside::analysis {
namespace {

// Histograms cannot tell less apart.
constexpr double kLeastShift = 0.04;
// Names under this share of the whole are too light to judge the others by.
constexpr double kLightShare = 0.002;
// With fewer names, a majority says nothing; with many, not all can have changed.
constexpr size_t kFewNames = 5;
constexpr size_t kManyNames = 20;

// A value and its weight.
using Votes = std::vector<std::pair<double, double>>;

double WeightedMedian(Votes votes) {
  std::ranges::sort(votes);
  double left = 0;
  for (const auto& [value, weight] : votes) left += weight / 2;
  for (const auto& [value, weight] : votes) {
    left -= weight;
    if (left <= 0) return value;
  }
  return 0;
}

double ShiftAt(const CostPair& pair, double Cost::* level) {
  return std::log(pair.after.*level / pair.before.*level);
}

double SpreadOf(const CostPair& pair) {
  return std::log(
      std::max(pair.before.high / pair.before.least, pair.after.high / pair.after.least));
}

}  // namespace

Noise::Noise(std::span<const CostPair> pairs, double whole_ns, bool same_settings) {
  std::vector<const CostPair*> heavy;
  std::vector<double> spreads;
  std::vector<double> all_shifts;
  for (const CostPair& pair : pairs) {
    if (!pair.InBoth()) continue;
    all_shifts.push_back(ShiftAt(pair, &Cost::usual));
    if (pair.before.usual * pair.weight < kLightShare * whole_ns) continue;
    heavy.push_back(&pair);
    spreads.push_back(SpreadOf(pair));
  }
  jitter_ = Median(spreads);
  most_rise_ = most_fall_ = kLeastShift + std::min(2 * jitter_, 0.3);
  if (all_shifts.size() >= kManyNames && same_settings) {
    // Most names of a large program are light ones, whose time does not depend on its data.
    const double machine = Median(all_shifts);
    const double most = kLeastShift + (15 * jitter_);
    most_rise_ = std::min(most, 0.3 + (1.5 * std::max(machine, 0.0)));
    most_fall_ = std::min(most, 0.3 + (1.5 * std::max(-machine, 0.0)));
  }
  if (heavy.size() < kFewNames) return;

  scatter_ = INFINITY;
  for (const Level level : {&Cost::usual, &Cost::low, &Cost::least}) {
    Votes votes;
    for (const CostPair* pair : heavy) {
      votes.emplace_back(ShiftAt(*pair, level), std::sqrt(pair->before.usual * pair->weight));
    }
    const double drift = WeightedMedian(votes);
    for (auto& [shift, weight] : votes) shift = std::abs(shift - drift);
    const double scatter = WeightedMedian(std::move(votes));
    if (scatter >= scatter_) continue;
    level_ = level;
    scatter_ = scatter;
    drift_ = drift;
  }
  // What moved further than the machine can explain is no evidence of the machine.
  if (drift_ > most_rise_ - kLeastShift || -drift_ > most_fall_ - kLeastShift) drift_ = 0;
}

double Noise::FloorFor(double exposure) const {
  const double floor =
      std::max(4.5 * scatter_ * exposure, std::clamp(2 * jitter_, kLeastShift, 0.15));
  return std::min(floor, std::max(most_rise_, most_fall_));
}

double Noise::ShiftBeyond(const CostPair& pair) const {
  const double shift = ShiftAt(pair, level_);
  const double sign = shift < 0 ? -1 : 1;
  const double size = std::min(sign * shift, sign * ShiftAt(pair, &Cost::usual));
  if (size < kLeastShift) return 0;

  // What stays steady while all else jitters, such as a wait or a kernel, feels little of the
  // drift.
  const double exposure = SpreadOf(pair) < jitter_ / 4 ? 0.3 : 1;
  const double drift = sign * drift_ * exposure;
  const double bar = std::min(drift + FloorFor(exposure), sign > 0 ? most_rise_ : most_fall_);
  // A few samples say little of their own spread.
  if (sign * shift < bar + (0.5 / static_cast<double>(pair.Samples()))) return 0;
  return sign * std::min(size, (sign * shift) - drift);
}

}  // namespace ringside::analysis
