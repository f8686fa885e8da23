// Each command, and the tables of those that other commands show too.
#pragma once

#include "daemon/cli/command.h"
#include "daemon/cli/table.h"

namespace ringside::v1 {
class DagsResponse;
class KernelsResponse;
class SpansResponse;
class StepStats;
}  // namespace ringside::v1

namespace ringside::cli {

Command RunsCommand();
Command ProcessesCommand();
Command UsageCommand();
Command SpansCommand();
Command ValuesCommand();
Command StepsCommand();
Command KernelsCommand();
Command DagsCommand();
Command GraphsCommand();
Command SlowestCommand();
Command TraceCommand();
Command ImportCommand();
Command PauseCommand();
Command ResumeCommand();
Command RanksCommand();
Command DiffCommand();
Command TopCommand();
Command StatusCommand();
Command DoctorCommand();

Tables SpanTables(const v1::SpansResponse& response);
Tables KernelTables(const v1::KernelsResponse& response, bool details);
// How busy the devices were, all together.
std::string DevicesLine(const v1::KernelsResponse& response);
Tables DagTables(const v1::DagsResponse& response);
// Such as "forward 30%, backward 60%".
std::string PhasesText(const v1::StepStats& steps);

}  // namespace ringside::cli
