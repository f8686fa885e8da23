// What ingest can tell one caller about itself. Times are nanoseconds since the Unix epoch.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "daemon/model/scope.h"

namespace ringside::ingest {

// Producers of one user that were turned away, or cut off, for one reason.
struct Refusal {
  std::string owner;
  // A sentence for users.
  std::string reason;
  uint64_t count = 0;
  int64_t last_ns = 0;
  // Nothing of the process was read, so no row's coverage tells of it.
  bool turned_away = false;
};

struct IngestStatus {
  uint32_t layout_version = 0;
  // One for each process that is attached.
  std::vector<model::Scope> producers;
  std::vector<Refusal> refusals;
  // Why the last commit failed, or empty. Its rows wait in memory, and are tried again.
  std::string store_error;
};

}  // namespace ringside::ingest
