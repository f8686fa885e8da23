#include "daemon/export/otlp.h"

#include <absl/strings/str_cat.h>
#include <absl/time/clock.h>
#include <grpcpp/channel.h>
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/impl/codegen/proto_utils.h>

#include <array>
#include <numeric>

#include "daemon/model/status_macros.h"
#include "ringside/otlp/v1/metrics.pb.h"

namespace ringside::exporting {
namespace {

namespace wire = otlp::v1;

// Well under the 4 MiB that receivers take by default.
constexpr size_t kRequestBytes = 1 << 20;
constexpr std::chrono::seconds kExportTime{10};

void AddAttributes(const model::Attributes& attributes,
                   google::protobuf::RepeatedPtrField<wire::KeyValue>& list) {
  for (const auto& [key, value] : attributes) {
    wire::KeyValue& added = *list.Add();
    added.set_key(key);
    added.mutable_value()->set_string_value(value);
  }
}

template <typename WirePoint>
size_t FinishPoint(const Point& point, int64_t now_ns, WirePoint& added) {
  AddAttributes(point.labels, *added.mutable_attributes());
  added.set_start_time_unix_nano(point.start_ns);
  added.set_time_unix_nano(now_ns);
  return added.ByteSizeLong();
}

// Returns its bytes.
size_t AddPoint(MetricType type, const Point& point, int64_t now_ns, wire::Metric& metric) {
  if (type == MetricType::kHistogram) {
    metric.mutable_histogram()->set_aggregation_temporality(wire::TEMPORALITY_CUMULATIVE);
    wire::HistogramPoint& added = *metric.mutable_histogram()->add_data_points();
    added.set_count(std::reduce(point.buckets.begin(), point.buckets.end()));
    added.set_sum(point.value);
    added.mutable_bucket_counts()->Add(point.buckets.begin(), point.buckets.end());
    added.mutable_explicit_bounds()->Add(kBucketBounds.begin(), kBucketBounds.end());
    return FinishPoint(point, now_ns, added);
  }
  if (type == MetricType::kCounter) {
    metric.mutable_sum()->set_aggregation_temporality(wire::TEMPORALITY_CUMULATIVE);
    metric.mutable_sum()->set_is_monotonic(true);
  }
  wire::NumberPoint& added = type == MetricType::kCounter
                                 ? *metric.mutable_sum()->add_data_points()
                                 : *metric.mutable_gauge()->add_data_points();
  added.set_as_double(point.value);
  return FinishPoint(point, now_ns, added);
}

// Each request starts as a copy of `empty`.
std::vector<wire::ExportRequest> RequestsOf(const std::vector<Metric>& metrics,
                                            const wire::ExportRequest& empty) {
  constexpr std::array kUnits = {"", "s", "By"};
  const int64_t now_ns = absl::GetCurrentTimeNanos();
  std::vector<wire::ExportRequest> requests;
  size_t bytes = kRequestBytes;
  for (const Metric& metric : metrics) {
    wire::Metric* open = nullptr;
    for (const Point& point : metric.points) {
      if (bytes >= kRequestBytes) {
        requests.push_back(empty);
        open = nullptr;
        bytes = 0;
      }
      if (open == nullptr) {
        open = requests.back().mutable_resource_metrics(0)->mutable_scope_metrics(0)->add_metrics();
        open->set_name(metric.info.name);
        open->set_description(metric.info.help);
        open->set_unit(kUnits.at(static_cast<size_t>(metric.info.unit)));
      }
      bytes += AddPoint(metric.info.type, point, now_ns, *open);
    }
  }
  return requests;
}

grpc::Status CallExport(const std::shared_ptr<grpc::Channel>& channel, grpc::ClientContext& call,
                        const wire::ExportRequest& request, wire::ExportResponse& response) {
  grpc::CompletionQueue queue;
  grpc::Status status;
  const auto reader =
      grpc::TemplatedGenericStub<wire::ExportRequest, wire::ExportResponse>(channel)
          .PrepareUnaryCall(&call,
                            "/opentelemetry.proto.collector.metrics.v1.MetricsService/Export",
                            request, &queue);
  reader->StartCall();
  reader->Finish(&response, &status, &status);
  queue.Shutdown();
  void* tag = nullptr;
  for (bool ok = false; queue.Next(&tag, &ok);) {
  }
  return status;
}

}  // namespace

Pusher::Round OtlpRound(std::string host, std::string version, Gather gather) {
  wire::ExportRequest empty;
  wire::ResourceMetrics& resource = *empty.add_resource_metrics();
  AddAttributes({{"host.name", host},
                 {"service.instance.id", std::move(host)},
                 {"service.name", "ringside"},
                 {"service.version", version}},
                *resource.mutable_resource()->mutable_attributes());
  wire::ScopeMetrics::Scope& scope = *resource.add_scope_metrics()->mutable_scope();
  scope.set_name("ringside");
  scope.set_version(std::move(version));

  return [empty, gather = std::move(gather)](Pusher& pusher) {
    absl::Status rejection;
    for (const wire::ExportRequest& request : RequestsOf(gather(), empty)) {
      wire::ExportResponse response;
      RINGSIDE_RETURN_IF_ERROR(pusher.Call(kExportTime, [&](const auto& channel, auto& call) {
        return CallExport(channel, call, request, response);
      }));
      const wire::ExportResponse::PartialSuccess& partial = response.partial_success();
      if (partial.rejected_data_points() == 0) continue;
      rejection =
          absl::DataLossError(absl::StrCat("the receiver rejected ", partial.rejected_data_points(),
                                           " points: ", partial.error_message()));
    }
    return rejection;
  };
}

}  // namespace ringside::exporting
