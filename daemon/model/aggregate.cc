#include "daemon/model/aggregate.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace ringside::model {
namespace {

// Knuth's two-sum: the rounded sum, and exactly what rounding lost.
Sum TwoSum(double a, double b) {
  const double rounded = a + b;
  if (!std::isfinite(rounded)) return {rounded, 0};
  const double b_part = rounded - a;
  return {rounded, (a - (rounded - b_part)) + (b - b_part)};
}

// Moves the moments of `into` to cover `count` more values (Chan, Golub and LeVeque).
void MergeMoments(Distribution& into, uint64_t count, double mean, double m2) {
  const auto before = static_cast<double>(into.count);
  into.count += count;
  const double share = static_cast<double>(count) / static_cast<double>(into.count);
  const double distance = mean - into.mean;
  into.mean += distance * share;
  into.m2 += m2 + (before * share * distance * distance);
}

}  // namespace

Sum Sum::OfWhole(uint64_t whole) {
  constexpr uint64_t kLowBits = 0xffffffff;
  return TwoSum(static_cast<double>(whole & ~kLowBits), static_cast<double>(whole & kLowBits));
}

void Sum::Add(double value) { Merge({value, 0}); }

void Sum::Merge(const Sum& other) {
  const Sum leading = TwoSum(rounded, other.rounded);
  *this = TwoSum(leading.rounded, leading.error + (error + other.error));
}

uint64_t Sum::Whole() const {
  if (!(rounded > 0)) return 0;
  if (rounded >= 0x1p64) return std::numeric_limits<uint64_t>::max();
  return static_cast<uint64_t>(std::round(rounded)) + static_cast<uint64_t>(std::llround(error));
}

void Distribution::Add(double value) {
  min = count == 0 ? value : std::min(min, value);
  max = count == 0 ? value : std::max(max, value);
  MergeMoments(*this, 1, value, 0);
  histogram.Add(Histogram::IndexOf(value));
}

void Distribution::Merge(const Distribution& other) {
  if (other.count == 0) return;
  min = count == 0 ? other.min : std::min(min, other.min);
  max = count == 0 ? other.max : std::max(max, other.max);
  MergeMoments(*this, other.count, other.mean, other.m2);
  histogram.Merge(other.histogram);
}

double Distribution::Stddev() const { return std::sqrt(m2 / static_cast<double>(count)); }

double Distribution::Quantile(double share) const {
  // The margin keeps a product such as 0.07 * 100, which is a little over 7, at rank 7.
  const double rank = std::ceil(share * static_cast<double>(count) * (1 - 1e-15));
  if (rank <= 1) return min;
  if (rank >= static_cast<double>(count)) return max;
  return std::clamp(histogram.ValueAtRank(static_cast<uint64_t>(rank)), min, max);
}

void Missing::Merge(const Missing& other) {
  sampled_out += other.sampled_out;
  dropped += other.dropped;
  refused += other.refused;
}

void Aggregate::Add(double value) {
  ++count;
  sum.Add(value);
  recorded.Add(value);
}

void Aggregate::SeenAt(int64_t time_ns) {
  if (time_ns == 0) return;
  first_seen_ns = first_seen_ns == 0 ? time_ns : std::min(first_seen_ns, time_ns);
  last_seen_ns = last_seen_ns == 0 ? time_ns : std::max(last_seen_ns, time_ns);
}

void Aggregate::Merge(const Aggregate& other) {
  count += other.count;
  sum.Merge(other.sum);
  SeenAt(other.first_seen_ns);
  SeenAt(other.last_seen_ns);
  recorded.Merge(other.recorded);
  missing.Merge(other.missing);
}

}  // namespace ringside::model
