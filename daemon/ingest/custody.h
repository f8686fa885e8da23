// Which daemon reads which process. It is stored as the hold on that process's checkpoints, so they
// last as long as the process may, and the next daemon knows what an earlier one has left behind.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "daemon/ingest/process_watch.h"
#include "daemon/store/store.h"

namespace ringside::ingest {

struct Custodian {
  static Custodian ThisDaemon(std::string host, const std::filesystem::path& runtime_dir);

  std::string host;
  // Pids mean something only within these two.
  std::string boot;
  std::string pid_namespace;
  // Only one daemon at a time listens there.
  std::string runtime_dir;
  ProcessMark daemon;
};

struct Custody {
  Custodian custodian;
  ProcessMark process;
  // From stats::SketchOf, or empty. It stands in for the process's state until that is stored.
  std::string sketch;
};

// `prefix` is that of the process's checkpoints.
store::Checkpoint EncodeCustody(const std::string& prefix, const Custody& custody);
store::Checkpoint EndOfCustody(const std::string& prefix);
std::optional<Custody> DecodeCustody(const std::string& value);

}  // namespace ringside::ingest
