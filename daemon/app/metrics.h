// The metrics that --metrics and --otlp export. docs/metrics.md lists them.
#pragma once

#include <absl/status/statusor.h>

#include <memory>
#include <vector>

#include "daemon/export/metric.h"
#include "daemon/export/tally.h"
#include "daemon/ingest/status.h"
#include "daemon/store/store.h"

namespace ringside::v1 {
class ForwardingStatus;
}

namespace ringside::app {

// Counts all that the store takes from now on, and the usage that it has already.
std::shared_ptr<exporting::Tally> StartTally(store::Store& store);

// `forwarding` is null if the daemon does not forward.
std::vector<exporting::Metric> HealthMetrics(store::Store& store,
                                             const ingest::IngestStatus& ingest,
                                             const v1::ForwardingStatus* forwarding,
                                             int64_t started_ns);

}  // namespace ringside::app
