// The man page and the shell completion, made from the commands so that they cannot drift.
#pragma once

#include <vector>

#include "daemon/cli/command.h"

namespace ringside::cli {

// Both print a text about `commands`, which must outlive them.
Command ManualCommand(const std::vector<Command>& commands);
Command CompletionCommand(const std::vector<Command>& commands);

}  // namespace ringside::cli
