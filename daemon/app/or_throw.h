// Where the daemon's statuses become the command line's errors.
#pragma once

#include <absl/status/statusor.h>

#include "daemon/cli/error.h"

namespace ringside::app {

template <typename Value>
Value OrThrow(absl::StatusOr<Value> result) {
  if (!result.ok()) throw cli::Error(std::string(result.status().message()));
  return *std::move(result);
}

}  // namespace ringside::app
