#include "daemon/analysis/job_sight.h"

#include <absl/strings/str_split.h>

#include <algorithm>
#include <utility>

#include "daemon/analysis/launches.h"

namespace ringside::analysis {

bool HasPyTorchHook(std::span<const v1::Process> processes) {
  return std::ranges::any_of(processes, [](const v1::Process& process) {
    return process.facts().contains("torch.status");
  });
}

std::set<std::string> WatchedNames(std::span<const v1::Process> processes) {
  std::set<std::string> names;
  for (const v1::Process& process : processes) {
    names.merge(std::set<std::string>(
        absl::StrSplit(FactOf(process, "python.watch"), ',', absl::SkipEmpty())));
  }
  return names;
}

void JobSight::AddRun(std::span<const v1::Process> processes) {
  expired_ = expired_ || processes.empty();
  unhooked_ = unhooked_ || !HasPyTorchHook(processes);
  sampled_ = sampled_ || std::ranges::any_of(processes, [](const v1::Process& process) {
               return process.facts().contains("torch.status") &&
                      FactOf(process, "torch.operators") != "all";
             });
  std::set<std::string> watched = WatchedNames(processes);
  // One process may have had to give a name up that another, such as its launcher, still lists.
  for (const v1::Process& process : processes) {
    if (!process.facts().contains("python.watch")) continue;
    const std::set<std::string> own = WatchedNames({&process, 1});
    std::erase_if(watched, [&](const auto& name) { return !own.contains(name); });
  }
  if (always_watched_) {
    std::erase_if(watched, [&](const auto& name) { return !always_watched_->contains(name); });
  }
  always_watched_ = std::move(watched);
}

std::string_view JobSight::BlindTo(UseSource source, const std::string& name) const {
  if (lost_uses_) return "some of its uses were lost or refused";
  if (source == UseSource::kProgram) return {};
  if (expired_) return "it is no longer known how its old runs were hooked";
  if (source == UseSource::kWatch) {
    return always_watched_ && always_watched_->contains(name) ? "" : "a run did not watch it";
  }
  if (unhooked_) return "a run was not hooked into PyTorch";
  if (source == UseSource::kOperator && sampled_) return "its operators were sampled or off";
  return {};
}

}  // namespace ringside::analysis
