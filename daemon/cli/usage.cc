#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include "daemon/cli/columns.h"
#include "daemon/cli/commands.h"
#include "daemon/cli/query.h"
#include "ringside/v1/usage.pb.h"

namespace ringside::cli {
namespace {

std::string VersionsText(const v1::UsageStats& usage) {
  return absl::StrJoin(usage.versions(), ", ", [](std::string* text, const v1::VersionUse& use) {
    absl::StrAppend(text, use.name(), " ", use.version());
  });
}

Tables UsageTables(const v1::UsageResponse& response) {
  Table names{.columns = Join({{"name"},
                               GroupColumns(),
                               {"processes", "jobs", "not used", "unknown", "hosts", "users",
                                "calls", "first seen", "last seen", "versions"}})};
  Table variants{.title = "Metadata", .columns = {"name", "calls", "metadata"}};
  Table verdicts{.title = "Jobs", .columns = {"name", "job", "user", "verdict", "reason"}};
  for (const v1::UsageStats& usage : response.usage()) {
    names.rows.push_back(Join(
        {{Text(usage.name())},
         GroupCells(usage.group()),
         {Count(usage.process_count()), Count(usage.job_count()), Count(usage.not_used_job_count()),
          Count(usage.unknown_job_count()), Count(usage.host_count()), Count(usage.users_size()),
          Count(usage.calls()).If(usage.has_calls()), Time(usage.first_seen()),
          Time(usage.last_seen()), Text(VersionsText(usage))}}));
    for (const v1::UsageVariant& variant : usage.variants()) {
      variants.rows.push_back(
          {Text(usage.name()), Count(variant.count()), Text(PairsText(variant.metadata()))});
    }
    for (const v1::JobVerdict& job : usage.job_verdicts()) {
      verdicts.rows.push_back({Text(usage.name()), Text(job.job()), Text(job.user()),
                               Text(job.verdict()), Text(job.reason())});
    }
  }
  if (names.rows.empty()) names.notes = {"No uses were recorded."};
  return {names, variants, verdicts};
}

}  // namespace

Command UsageCommand() {
  const auto jobs = std::make_shared<bool>();
  return QueryCommand<v1::UsageRequest>(
      {"usage",
       "Show which APIs are used, and by whom",
       "A use counts for the whole life of its process. Jobs are split into those that used a "
       "name,\n"
       "those that did not, and those that might have unseen, being sampled or not hooked.",
       {{"--jobs", "", "List each job's verdict for each name", jobs.get()}}},
      UsageTables,
      [jobs](v1::UsageRequest& request, const QueryFlags&) { request.set_job_verdicts(*jobs); });
}

}  // namespace ringside::cli
