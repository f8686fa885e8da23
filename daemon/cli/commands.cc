#include "daemon/cli/commands.h"

namespace ringside::cli {

std::vector<Command> Commands() {
  std::vector<Command> commands;
  commands.push_back(RunsCommand());
  commands.push_back(ProcessesCommand());
  commands.push_back(UsageCommand());
  commands.push_back(SpansCommand());
  commands.push_back(ValuesCommand());
  commands.push_back(StepsCommand());
  commands.push_back(KernelsCommand());
  commands.push_back(DagsCommand());
  commands.push_back(GraphsCommand());
  commands.push_back(RanksCommand());
  commands.push_back(DiffCommand());
  commands.push_back(SlowestCommand());
  commands.push_back(TraceCommand());
  commands.push_back(ImportCommand());
  commands.push_back(PauseCommand());
  commands.push_back(ResumeCommand());
  commands.push_back(TopCommand());
  commands.push_back(StatusCommand());
  commands.push_back(DoctorCommand());
  return commands;
}

}  // namespace ringside::cli
