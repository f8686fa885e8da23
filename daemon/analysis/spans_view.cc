#include <absl/strings/str_join.h>

#include <set>
#include <string>

#include "daemon/analysis/messages.h"
#include "daemon/analysis/table.h"
#include "daemon/analysis/views.h"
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

}  // namespace

absl::Status ViewSpans(const Context& context, const v1::SpansRequest& /*request*/,
                       v1::SpansResponse& response) {
  using model::measure::kGpu, model::measure::kSelf, model::measure::kTime;
  RINGSIDE_ASSIGN_OR_RETURN(
      const Table table,
      ReadTable(context, {.kind = model::kind::kSpan, .measures = {kTime, kSelf, kGpu}}));
  for (const Entry& entry : table.entries) {
    v1::SpanStats& span = *response.add_spans();
    span.set_name(entry.name());
    FillTime(entry.Of(kTime), context.histograms(), *span.mutable_time());
    span.set_self_ns(entry.Of(kSelf).sum.Whole());
    if (entry.Has(kGpu)) span.set_gpu_ns(entry.Of(kGpu).sum.Whole());
    span.set_origin(OriginsOf(entry));
    context.SetGroup(entry.group, entry.start_ns, span);
  }
  return FinishResponse(context, table, {model::kind::kSpan}, response);
}

}  // namespace ringside::analysis
