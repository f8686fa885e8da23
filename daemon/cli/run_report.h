// The one screen that `ringside run` prints when its command has ended.
#pragma once

#include <string>

#include "daemon/cli/connection.h"

namespace ringside::cli {

// Findings first, then the heaviest rows of each kind, to standard error.
void PrintRunReport(const Connection& connection, const std::string& job, const std::string& run);

}  // namespace ringside::cli
