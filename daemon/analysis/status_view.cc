#include <algorithm>
#include <map>
#include <string>

#include "daemon/analysis/coverage.h"
#include "daemon/analysis/launches.h"
#include "daemon/analysis/messages.h"
#include "daemon/analysis/views.h"
#include "daemon/model/status_macros.h"
#include "ringside/v1/status.pb.h"

namespace ringside::analysis {
namespace {

absl::Status ListHooks(const Context& context, v1::StatusResponse& response) {
  constexpr size_t kMostJobs = 20;
  RINGSIDE_ASSIGN_OR_RETURN(const std::vector<Launch> launches,
                            LatestLaunchOfEachJob(context.snapshot(), context.scopes(),
                                                  std::min(context.limit(), kMostJobs)));
  for (const Launch& launch : launches) {
    for (const auto& [name, values] : CountFacts(launch.processes)) {
      if (!context.Matches(name)) continue;
      for (const auto& [value, process_count] : values) {
        v1::HookStatus& hook = *response.add_hooks();
        hook.set_job(launch.scope().job);
        hook.set_run(launch.scope().run);
        hook.set_name(name);
        hook.set_value(value);
        hook.set_process_count(process_count);
      }
    }
  }
  return absl::OkStatus();
}

void ListHosts(const Context& context, v1::StatusResponse& response) {
  const auto& [own_host, now_ns] = context.vantage();
  std::map<std::string, int64_t> last_seen_ns;
  for (const store::StoredScope& stored : context.scopes_at_any_time()) {
    int64_t& seen_ns = last_seen_ns[stored.scope.host];
    seen_ns = std::max(seen_ns, stored.scope.host == own_host ? now_ns : stored.written_ns);
  }
  for (const auto& [name, seen_ns] : last_seen_ns) {
    v1::HostStatus& host = *response.add_hosts();
    host.set_name(name);
    SetTimestamp(seen_ns, *host.mutable_last_seen());
    host.set_silent(now_ns - seen_ns > kSilenceNs);
  }
}

}  // namespace

absl::Status ViewStatus(const Context& context, v1::StatusResponse& response) {
  RINGSIDE_RETURN_IF_ERROR(ListHooks(context, response));
  ListHosts(context, response);
  return Coverage().Fill(context, {}, *response.mutable_coverage());
}

}  // namespace ringside::analysis
