#include "daemon/app/health_metrics.h"

#include <absl/time/clock.h>

#include <map>

#include "daemon/export/tally.h"
#include "ringside/v1/status.pb.h"

namespace ringside::app {
namespace {

using exporting::Metric;
using exporting::MetricType;
using exporting::Point;
using exporting::Unit;

template <typename Number>
Point PointOf(Number value, model::Attributes labels = {}) {
  return {std::move(labels), static_cast<double>(value)};
}

Metric Gauge(const char* name, Unit unit, const char* help, std::vector<Point> points) {
  return {{name, MetricType::kGauge, unit, help}, std::move(points)};
}

// Past the limit of a metric, the rest count together.
std::vector<Point> PointsOf(const std::map<model::Attributes, uint64_t>& counts) {
  std::vector<Point> points;
  for (const auto& [labels, count] : counts) {
    if (points.size() == exporting::Tally::kMaxSeries) {
      points.push_back({{{"user", store::kOtherNames}}});
    }
    if (points.size() < exporting::Tally::kMaxSeries) points.push_back({labels});
    points.back().value += static_cast<double>(count);
  }
  return points;
}

void AddProducerMetrics(const ingest::IngestStatus& ingest, int64_t started_ns,
                        std::vector<Metric>& metrics) {
  std::map<model::Attributes, uint64_t> processes;
  for (const model::Scope& producer : ingest.producers) {
    ++processes[{{"user", exporting::LabelOf(producer.owner)},
                 {"job_name", exporting::LabelOf(producer.job)}}];
  }
  metrics.push_back(Gauge("ringside.processes", Unit::kNone, "Processes that are attached.",
                          PointsOf(processes)));
  Point refused{.start_ns = started_ns};
  for (const ingest::Refusal& refusal : ingest.refusals) {
    refused.value += static_cast<double>(refusal.count);
  }
  metrics.push_back({{"ringside.processes.refused", MetricType::kCounter, Unit::kNone,
                      "Processes that were turned away or cut off."},
                     {refused}});
}

void AddForwardingMetrics(const v1::ForwardingStatus& forwarding, int64_t started_ns,
                          std::vector<Metric>& metrics) {
  metrics.push_back(Gauge("ringside.forward.backlog", Unit::kBytes,
                          "What the collector has not acknowledged.",
                          {PointOf(forwarding.backlog_bytes())}));
  metrics.push_back(Gauge("ringside.forward.lag", Unit::kSeconds, "The age of the oldest of that.",
                          {PointOf(static_cast<double>(forwarding.lag_ns()) / 1e9)}));
  metrics.push_back({{"ringside.forward.dropped", MetricType::kCounter, Unit::kNone,
                      "Entries that a full outbox gave up."},
                     {{{}, static_cast<double>(forwarding.dropped_entries()), started_ns}}});
}

void AddSenderMetrics(store::Store& store, std::vector<Metric>& metrics) {
  const absl::StatusOr<store::Snapshot> snapshot = store.Read({.sees_all = true});
  if (!snapshot.ok()) return;
  std::vector<Point> points;
  for (const store::Sender& sender :
       snapshot->Senders(absl::GetCurrentTimeNanos()).value_or(std::vector<store::Sender>())) {
    points.push_back(PointOf(sender.silent ? 1 : 0, {{"host", sender.host}}));
  }
  metrics.push_back(Gauge("ringside.host.silent", Unit::kNone,
                          "1 if a host that forwards here has missed three reports.",
                          std::move(points)));
}

}  // namespace

std::vector<Metric> HealthMetrics(store::Store& store, const ingest::IngestStatus& ingest,
                                  const v1::ForwardingStatus* forwarding, int64_t started_ns) {
  const store::Health health = store.health();
  std::vector<Metric> metrics = {
      Gauge("ringside.build.info", Unit::kNone, "Always 1.",
            {PointOf(1, {{"version", RINGSIDE_VERSION}})}),
      Gauge("ringside.store.size", Unit::kBytes, "The data in the store.",
            {PointOf(health.used_bytes)}),
      Gauge("ringside.store.limit", Unit::kBytes, "The most that the store may hold.",
            {PointOf(health.max_bytes)}),
      Gauge("ringside.store.failing", Unit::kNone, "1 if the store is damaged or takes no writes.",
            {PointOf(health.problem.empty() ? 0 : 1)}),
  };
  AddProducerMetrics(ingest, started_ns, metrics);
  if (forwarding != nullptr) AddForwardingMetrics(*forwarding, started_ns, metrics);
  AddSenderMetrics(store, metrics);
  return metrics;
}

}  // namespace ringside::app
