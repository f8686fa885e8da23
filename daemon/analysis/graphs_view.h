// Graphs by call site, and how each differs from an earlier one.
#pragma once

#include <absl/status/statusor.h>

#include <string>

#include "daemon/analysis/context.h"

namespace ringside::v1 {
class GraphsRequest;
class GraphsResponse;
class GraphTextRequest;
}  // namespace ringside::v1

namespace ringside::analysis {

absl::Status ViewGraphs(const Context& context, const v1::GraphsRequest& request,
                        v1::GraphsResponse& response);

// One graph in the form asked for, or its difference from another.
absl::StatusOr<std::string> ViewGraphText(const Context& context,
                                          const v1::GraphTextRequest& request);

}  // namespace ringside::analysis
