// The views of the basic queries, each in a file of its own. See context.h.
#pragma once

#include <absl/status/status.h>

#include "daemon/analysis/context.h"

namespace ringside::v1 {
class DagsRequest;
class DagsResponse;
class DiffRequest;
class DiffResponse;
class DoctorResponse;
class FindingsRequest;
class FindingsResponse;
class ProcessesRequest;
class ProcessesResponse;
class RanksRequest;
class RanksResponse;
class RunsRequest;
class RunsResponse;
class SpansRequest;
class SpansResponse;
class StatusResponse;
class StepsRequest;
class StepsResponse;
class UsageRequest;
class UsageResponse;
class ValuesRequest;
class ValuesResponse;
}  // namespace ringside::v1

namespace ringside::analysis {

absl::Status ViewRuns(const Context& context, const v1::RunsRequest& request,
                      v1::RunsResponse& response);
absl::Status ViewProcesses(const Context& context, const v1::ProcessesRequest& request,
                           v1::ProcessesResponse& response);
absl::Status ViewUsage(const Context& context, const v1::UsageRequest& request,
                       v1::UsageResponse& response);
absl::Status ViewSpans(const Context& context, const v1::SpansRequest& request,
                       v1::SpansResponse& response);
absl::Status ViewValues(const Context& context, const v1::ValuesRequest& request,
                        v1::ValuesResponse& response);
absl::Status ViewSteps(const Context& context, const v1::StepsRequest& request,
                       v1::StepsResponse& response);
absl::Status ViewDags(const Context& context, const v1::DagsRequest& request,
                      v1::DagsResponse& response);
absl::Status ViewRanks(const Context& context, const v1::RanksRequest& request,
                       v1::RanksResponse& response);
absl::Status ViewDiff(const Context& context, const v1::DiffRequest& request,
                      v1::DiffResponse& response);
absl::Status ViewFindings(const Context& context, const v1::FindingsRequest& request,
                          v1::FindingsResponse& response);

// Adds what the store knows to what the daemon has said about itself.
absl::Status ViewStatus(const Context& context, v1::StatusResponse& response);

// The faults that `status` shows.
void DiagnoseDaemon(const v1::StatusResponse& status, v1::DoctorResponse& response);
// Adds why the latest runs lack data, and orders all findings.
absl::Status DiagnoseRuns(const Context& context, v1::DoctorResponse& response);

}  // namespace ringside::analysis
