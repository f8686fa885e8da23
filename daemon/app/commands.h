// The commands that start processes, and so need more than the gRPC API.
#pragma once

#include "daemon/cli/command.h"

namespace ringside::app {

cli::Command RunCommand();
cli::Command DaemonCommand();
cli::Command EnvCommand();

}  // namespace ringside::app
