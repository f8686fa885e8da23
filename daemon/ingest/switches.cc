#include "daemon/ingest/switches.h"

#include <algorithm>

namespace ringside::ingest {

bool Switch::ApplyTo(Producer& producer) const {
  const model::Scope& scope = producer.process().scope;
  if (!caller.MaySee(scope.owner) || (!selection.job.empty() && selection.job != scope.job) ||
      (!selection.run.empty() && selection.run != scope.run)) {
    return false;
  }
  if (origins != 0) producer.SetPaused(origins, paused);
  if (const int64_t left_ns = lifted_until_ns - MonotonicNs(); left_ns > 0) {
    producer.LiftBudget(left_ns);
  }
  return true;
}

void Switches::Remember(const Switch& latest) {
  constexpr int kMostPerUser = 256;
  constexpr size_t kLongestName = size_t{3} * layout::kMaxTextBytes;
  if (std::max(latest.selection.job.size(), latest.selection.run.size()) > kLongestName) return;
  const auto is_callers = [&](const Switch& earlier) {
    return earlier.caller.user == latest.caller.user;
  };
  std::erase_if(switches_, [&, now_ns = MonotonicNs()](const Switch& earlier) {
    if (earlier.origins == 0) return earlier.lifted_until_ns < now_ns;
    return is_callers(earlier) && earlier.selection.job == latest.selection.job &&
           earlier.selection.run == latest.selection.run &&
           (earlier.origins & ~latest.origins) == 0;
  });
  if (std::ranges::count_if(switches_, is_callers) == kMostPerUser) {
    switches_.erase(std::ranges::find_if(switches_, is_callers));
  }
  switches_.push_back(latest);
}

void Switches::ApplyTo(Producer& producer) const {
  for (const Switch& each : switches_) each.ApplyTo(producer);
}

}  // namespace ringside::ingest
