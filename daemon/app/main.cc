#include <absl/synchronization/mutex.h>

#include "daemon/app/commands.h"

int main(int argc, char** argv) {
  // Debian builds abseil with this debugging aid on. It takes one global lock at each of gRPC's.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  std::vector<ringside::cli::Command> commands = ringside::cli::Commands();
  commands.insert(commands.begin(), ringside::app::RunCommand());
  commands.push_back(ringside::app::UiCommand());
  commands.push_back(ringside::app::ReportCommand());
  commands.push_back(ringside::app::DaemonCommand());
  commands.push_back(ringside::app::EnvCommand());
  return ringside::cli::Main(commands, argc, argv);
}
