// Each command, and the tables of those that other commands show too.
#pragma once

#include "daemon/cli/command.h"
#include "daemon/cli/table.h"

namespace ringside::v1 {
class DagsResponse;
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
Command DagsCommand();
Command GraphsCommand();
Command SlowestCommand();
Command TraceCommand();
Command ImportCommand();
Command PauseCommand();
Command ResumeCommand();
Command RanksCommand();
Command DiffCommand();
Command StatusCommand();
Command DoctorCommand();

Tables SpanTables(const v1::SpansResponse& response);
Tables DagTables(const v1::DagsResponse& response);
// Such as "forward 30%, backward 60%".
std::string PhasesText(const v1::StepStats& steps);

}  // namespace ringside::cli
