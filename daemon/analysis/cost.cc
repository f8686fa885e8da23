#include "daemon/analysis/cost.h"

#include <algorithm>
#include <cmath>

namespace ringside::analysis {

Cost Cost::Of(const model::Distribution& seen, uint64_t units) {
  if (seen.count == 0 || units == 0) return {};
  const auto samples = static_cast<double>(seen.count);
  const double presence = samples / static_cast<double>(units);
  const double absence = std::max(1 - presence, 0.0);
  const double median = seen.Quantile(0.5);
  // That of a normal distribution with the same quartiles.
  const double median_error =
      0.93 * (seen.Quantile(0.75) - seen.Quantile(0.25)) / std::sqrt(samples);
  return {.least = presence * seen.Quantile(0.02),
          .low = presence * seen.Quantile(0.1),
          .usual = presence * median,
          .high = presence * seen.Quantile(0.75),
          .mean = presence * seen.mean,
          .usual_error = presence * std::hypot(median_error, median * std::sqrt(absence / samples)),
          .mean_error = presence * std::hypot(seen.Stddev(), seen.mean * std::sqrt(absence)) /
                        std::sqrt(samples),
          .presence = presence,
          .samples = seen.count};
}

Cost& Cost::operator+=(const Cost& other) {
  least += other.least;
  low += other.low;
  usual += other.usual;
  high += other.high;
  mean += other.mean;
  usual_error = std::hypot(usual_error, other.usual_error);
  mean_error = std::hypot(mean_error, other.mean_error);
  presence = std::max(presence, other.presence);
  samples = std::max(samples, other.samples);
  return *this;
}

Cost Cost::Times(double factor) const {
  return {.least = least * factor,
          .low = low * factor,
          .usual = usual * factor,
          .high = high * factor,
          .mean = mean * factor,
          .usual_error = usual_error * factor,
          .mean_error = mean_error * factor,
          .presence = presence,
          .samples = samples};
}

double Median(std::vector<double> values) {
  if (values.empty()) return 0;
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

}  // namespace ringside::analysis
