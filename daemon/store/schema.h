// The tables, as the steps that lead from an empty file to the present version.
#pragma once

#include <absl/status/status.h>

#include <cstdint>
#include <span>

#include "daemon/store/connection.h"

namespace ringside::store {

// Stands for a scope without a rank, as NULLs are never equal in a unique key.
inline constexpr int64_t kNoRank = INT64_MIN;

// Step N leads to version N + 1. A step that was released never changes.
std::span<const char* const> Migrations();

// Runs the steps that the file lacks, all or none. Does not touch another program's file, or one
// that is past the last step: both are FAILED_PRECONDITION.
absl::Status Migrate(Connection& connection, std::span<const char* const> steps);

}  // namespace ringside::store
