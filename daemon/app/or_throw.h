// Where the daemon's statuses become the command line's errors.
#pragma once

#include <absl/status/statusor.h>

#include "daemon/cli/error.h"

namespace ringside::app {

inline void OrThrow(const absl::Status& status) {
  if (!status.ok()) throw cli::Error(std::string(status.message()));
}

template <typename Value>
Value OrThrow(absl::StatusOr<Value> result) {
  OrThrow(result.status());
  return *std::move(result);
}

}  // namespace ringside::app
