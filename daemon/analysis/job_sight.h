// Whether a job would have shown a use: what tells "not used" from "unknown".
#pragma once

#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>

namespace ringside::v1 {
class Process;
}

namespace ringside::analysis {

// How a use gets reported.
enum class UseSource : uint8_t {
  // The program itself logs it.
  kProgram,
  kPyTorchApi,
  kOperator,
  // A Python callable that the launcher was asked to watch.
  kWatch,
};

// What all of a job's runs had in view. One blind run is enough to make a use unknown.
class JobSight {
 public:
  // `processes` is empty for a run whose states have expired.
  void AddRun(std::span<const v1::Process> processes);
  void AddLostUses() { lost_uses_ = true; }

  // Why the job may have used the name unseen; empty if it cannot have.
  std::string_view BlindTo(UseSource source, const std::string& name) const;

 private:
  bool expired_ = false;
  bool unhooked_ = false;
  bool sampled_ = false;
  bool lost_uses_ = false;
  // Absent before the first run.
  std::optional<std::set<std::string>> always_watched_;
};

bool HasPyTorchHook(std::span<const v1::Process> processes);
std::set<std::string> WatchedNames(std::span<const v1::Process> processes);

}  // namespace ringside::analysis
