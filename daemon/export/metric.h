// Metrics as Prometheus and OTLP both understand them.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "daemon/model/scope.h"

namespace ringside::exporting {

enum class MetricType : uint8_t { kCounter, kGauge, kHistogram };
enum class Unit : uint8_t { kNone, kSeconds, kBytes };

// The upper bounds of every histogram's buckets, in seconds. One more bucket takes the rest.
inline constexpr std::array kBucketBounds = {1e-6, 3e-6, 1e-5, 3e-5, 1e-4, 3e-4, 1e-3, 3e-3, 0.01,
                                             0.03, 0.1,  0.3,  1.0,  3.0,  10.0, 30.0, 100.0};

struct MetricInfo {
  // In OpenTelemetry's style, such as "ringside.span.time". Prometheus gets it as OTLP receivers
  // translate it: "ringside_span_time_seconds_total".
  std::string name;
  MetricType type = MetricType::kGauge;
  Unit unit = Unit::kNone;
  std::string help;
};

struct Point {
  model::Attributes labels;
  // A histogram's sum.
  double value = 0;
  // Since when a counter or a histogram has counted.
  int64_t start_ns = 0;
  // A histogram's count in each bucket alone.
  std::vector<uint64_t> buckets;
};

struct Metric {
  MetricInfo info;
  std::vector<Point> points;
};

// Every metric as of now. Called from any thread.
using Gather = std::function<std::vector<Metric>()>;

}  // namespace ringside::exporting
