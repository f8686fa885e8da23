// The commands that start processes or serve, and so need more than the gRPC API.
#pragma once

#include "daemon/cli/command.h"

namespace ringside::app {

cli::Command RunCommand();
cli::Command UiCommand();
cli::Command ReportCommand();
cli::Command DaemonCommand();
cli::Command EnvCommand();

}  // namespace ringside::app
