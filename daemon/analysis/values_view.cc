#include "daemon/analysis/messages.h"
#include "daemon/analysis/table.h"
#include "daemon/analysis/views.h"
#include "daemon/model/kinds.h"
#include "daemon/model/status_macros.h"
#include "ringside/v1/values.pb.h"

namespace ringside::analysis {

absl::Status ViewValues(const Context& context, const v1::ValuesRequest& /*request*/,
                        v1::ValuesResponse& response) {
  RINGSIDE_ASSIGN_OR_RETURN(const Table table,
                            ReadTable(context, {.kind = model::kind::kValue,
                                                .measures = {model::measure::kValue},
                                                .default_order = "count"}));
  for (const Entry& entry : table.entries) {
    v1::ValueStats& value = *response.add_values();
    value.set_name(entry.name());
    FillValue(entry.Of(model::measure::kValue), context.histograms(), value);
    context.SetGroup(entry.group, entry.start_ns, value);
  }
  return FinishResponse(context, table, {model::kind::kValue}, response);
}

}  // namespace ringside::analysis
