// The metrics about the daemon itself. docs/metrics.md lists them.
#pragma once

#include <vector>

#include "daemon/export/metric.h"
#include "daemon/ingest/status.h"
#include "daemon/store/store.h"

namespace ringside::v1 {
class ForwardingStatus;
}

namespace ringside::app {

// `forwarding` is null if the daemon does not forward.
std::vector<exporting::Metric> HealthMetrics(store::Store& store,
                                             const ingest::IngestStatus& ingest,
                                             const v1::ForwardingStatus* forwarding,
                                             int64_t started_ns);

}  // namespace ringside::app
