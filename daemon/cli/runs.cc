#include <absl/strings/str_join.h>

#include "daemon/cli/columns.h"
#include "daemon/cli/commands.h"
#include "daemon/cli/query.h"
#include "ringside/v1/runs.pb.h"

namespace ringside::cli {
namespace {

Tables RunTables(const v1::RunsResponse& response) {
  Table table{.columns = {"job", "run", "user", "state", "started", "ended", "processes", "ranks",
                          "steps", "hosts", "labels"}};
  for (const v1::Run& run : response.runs()) {
    table.rows.push_back({Text(run.job()), Text(run.id()), Text(run.user()), Text(run.state()),
                          Time(run.started()), Time(run.ended()), Count(run.process_count()),
                          Count(run.rank_count()).If(run.rank_count() != 0),
                          Count(run.last_step()).If(run.has_last_step()),
                          Text(absl::StrJoin(run.hosts(), ",")), Text(PairsText(run.labels()))});
  }
  if (table.rows.empty()) table.notes = {"No runs were recorded."};
  return {table};
}

}  // namespace

Command RunsCommand() {
  return QueryCommand<v1::RunsRequest>(
      {"runs", "List the launches of jobs, the latest first",
       "A job keeps its name from launch to launch. A run is one launch, with all its processes."},
      RunTables);
}

}  // namespace ringside::cli
