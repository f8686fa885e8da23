#include <absl/strings/str_join.h>

#include <set>
#include <string>

#include "daemon/analysis/messages.h"
#include "daemon/analysis/table.h"
#include "daemon/analysis/views.h"
#include "daemon/model/gpu.h"
#include "daemon/model/kinds.h"
#include "daemon/model/source.h"
#include "daemon/model/status_macros.h"
#include "ringside/v1/spans.pb.h"

namespace ringside::analysis {
namespace {

std::string OriginsOf(const Entry& entry) {
  std::set<std::string> origins;
  for (const model::Row& row : entry.rows) {
    if (row.measure != model::measure::kTime) continue;
    const std::string_view origin = model::AttributeOf(row.attributes, model::attribute::kOrigin);
    origins.emplace(origin.empty() ? model::OriginName(model::Origin::kUser) : origin);
  }
  return absl::StrJoin(origins, ",");
}

// The groups in which some run used no GPU, or had GPU work that was not recorded. In the others, a
// span without GPU time launched nothing.
absl::StatusOr<std::set<model::Scope>> GroupsWithUnknownGpuTime(const Context& context) {
  const store::GroupBy by_run = {.owner = true, .job = true, .run = true};
  const auto run_of = [](const model::Scope& scope) {
    return model::Scope{.owner = scope.owner, .job = scope.job, .run = scope.run};
  };
  RINGSIDE_ASSIGN_OR_RETURN(
      const store::RowSet devices,
      context.snapshot().Rows(
          context.scopes(),
          {.kind = model::kind::kDevice, .measures = {model::measure::kBusy}, .group_by = by_run}));
  std::set<model::Scope> recorded_runs;
  for (const store::GroupedRow& row : devices.rows) recorded_runs.insert(row.group);
  if (!recorded_runs.empty()) {
    RINGSIDE_ASSIGN_OR_RETURN(
        const store::RowSet states,
        context.snapshot().Rows(context.scopes(),
                                {.kind = model::kind::kGpuRecording, .group_by = by_run}));
    for (const store::GroupedRow& row : states.rows) {
      const bool gap = row.row.name != model::kGpuRecordingNames.front();
      if (gap && TotalOf(row.row.aggregate) > 0) recorded_runs.erase(row.group);
    }
  }
  std::set<model::Scope> groups;
  for (const store::StoredScope& stored : context.scopes()) {
    if (stored.remains || recorded_runs.contains(run_of(stored.scope))) continue;
    groups.insert(context.GroupOf(stored.scope));
  }
  return groups;
}

}  // namespace

absl::Status ViewSpans(const Context& context, const v1::SpansRequest& /*request*/,
                       v1::SpansResponse& response) {
  using model::measure::kGpu, model::measure::kSelf, model::measure::kTime;
  RINGSIDE_ASSIGN_OR_RETURN(
      const Table table,
      ReadTable(context, {.kind = model::kind::kSpan, .measures = {kTime, kSelf, kGpu}}));
  RINGSIDE_ASSIGN_OR_RETURN(const auto unknown_gpu_time, GroupsWithUnknownGpuTime(context));
  for (const Entry& entry : table.entries) {
    v1::SpanStats& span = *response.add_spans();
    span.set_name(entry.name());
    FillTime(entry.Of(kTime), context.histograms(), *span.mutable_time());
    span.set_self_ns(entry.Of(kSelf).sum.Whole());
    if (entry.Has(kGpu) || !unknown_gpu_time.contains(entry.group)) {
      span.set_gpu_ns(entry.Of(kGpu).sum.Whole());
    }
    span.set_origin(OriginsOf(entry));
    context.SetGroup(entry.group, entry.start_ns, span);
  }
  return FinishResponse(context, table, {model::kind::kSpan}, response);
}

}  // namespace ringside::analysis
