#include "daemon/analysis/finding.h"
#include "daemon/analysis/messages.h"
#include "daemon/analysis/views.h"
#include "daemon/model/status_macros.h"

namespace ringside::analysis {

absl::Status ViewFindings(const Context& context, const v1::FindingsRequest& /*request*/,
                          v1::FindingsResponse& response) {
  RINGSIDE_ASSIGN_OR_RETURN(const Launches latest,
                            LatestLaunches(context.snapshot(), context.scopes(), 1));
  Coverage coverage;
  if (latest.runs.empty()) return coverage.Fill(context, {}, *response.mutable_coverage());
  const Launch& launch = latest.runs.front();
  const Context run = context.Narrowed(launch.scopes);
  Findings& findings = *response.mutable_findings();
  RINGSIDE_RETURN_IF_ERROR(FindMissingData(run, launch, coverage, findings));
  response.mutable_page()->set_total_rows(findings.size());
  KeepFirst(context.limit(), findings);
  return coverage.Fill(run, {}, *response.mutable_coverage());
}

}  // namespace ringside::analysis
