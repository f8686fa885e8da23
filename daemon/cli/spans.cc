#include "daemon/cli/columns.h"
#include "daemon/cli/commands.h"
#include "daemon/cli/query.h"
#include "ringside/v1/spans.pb.h"

namespace ringside::cli {

Tables SpanTables(const v1::SpansResponse& response) {
  Table table{.columns = Join({{"name"}, GroupColumns(), TimeColumns(), {"self", "gpu"}})};
  for (const v1::SpanStats& span : response.spans()) {
    table.rows.push_back(
        Join({{Text(span.name())},
              GroupCells(span.group()),
              TimeCells(span.time()),
              {Duration(span.self_ns()), Duration(span.gpu_ns()).If(span.has_gpu_ns())}}));
  }
  if (table.rows.empty()) table.notes = {"No spans were recorded."};
  return {table};
}

Command SpansCommand() {
  return QueryCommand<v1::SpansRequest>(
      {"spans", "Show where time goes: spans, scopes and operators",
       "SELF is the time outside a span's children. GPU is the device time of all the work that "
       "was\n"
       "launched inside it."},
      SpanTables);
}

}  // namespace ringside::cli
