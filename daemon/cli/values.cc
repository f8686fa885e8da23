#include "daemon/cli/columns.h"
#include "daemon/cli/commands.h"
#include "daemon/cli/query.h"
#include "ringside/v1/values.pb.h"

namespace ringside::cli {
namespace {

Tables ValueTables(const v1::ValuesResponse& response) {
  Table table{.columns = Join({{"name"},
                               GroupColumns(),
                               {"count", "mean", "stddev", "min", "p50", "p90", "p99", "max"}})};
  for (const v1::ValueStats& value : response.values()) {
    table.rows.push_back(Join(
        {{Text(value.name())},
         GroupCells(value.group()),
         {Count(value.count()), Number(value.mean()).If(value.has_mean()),
          Number(value.stddev()).If(value.has_stddev()), Number(value.min()).If(value.has_min()),
          Number(value.p50()).If(value.has_p50()), Number(value.p90()).If(value.has_p90()),
          Number(value.p99()).If(value.has_p99()), Number(value.max()).If(value.has_max())}}));
  }
  if (table.rows.empty()) table.notes = {"No values were recorded."};
  return {table};
}

}  // namespace

Command ValuesCommand() {
  return QueryCommand<v1::ValuesRequest>(
      {"values", "Show the distributions of recorded numbers", "Percentiles are within 1%."},
      ValueTables);
}

}  // namespace ringside::cli
