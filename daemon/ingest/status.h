// What ingest can tell one caller about itself. Times are nanoseconds since the Unix epoch.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "daemon/model/scope.h"
#include "daemon/model/source.h"

namespace ringside::ingest {

struct ProducerStatus {
  std::string id;
  model::Scope scope;
  int64_t pid = 0;
  std::string program;
  // Such as "cuda.status" and "torch.status", which say why a hook is off.
  std::map<std::string, std::string> facts;
  uint64_t threads = 0;
  uint64_t names = 0;
  uint64_t mapped_bytes = 0;
  // Events that this daemon has read, and those that a full ring had no room for.
  uint64_t events = 0;
  uint64_t ring_overflows = 0;
  std::vector<model::Origin> paused;
};

// Producers of one user that were turned away, or cut off, for one reason.
struct Refusal {
  std::string owner;
  // A sentence for users.
  std::string reason;
  uint64_t count = 0;
  int64_t last_pid = 0;
  int64_t last_ns = 0;
  // Nothing of the process was read, so no row's coverage tells of it.
  bool turned_away = false;
};

struct IngestStatus {
  uint32_t layout_version = 0;
  std::vector<ProducerStatus> producers;
  std::vector<Refusal> refusals;
  // Why the last commit failed, or empty. Its rows wait in memory, and are tried again.
  std::string store_error;
  uint64_t failed_commits = 0;
  int64_t last_commit_ns = 0;
};

}  // namespace ringside::ingest
