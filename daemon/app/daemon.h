// The parts of a daemon, started and stopped in the order in which they need each other.
#pragma once

#include <memory>

#include "daemon/app/config.h"
#include "daemon/ingest/ingestor.h"
#include "daemon/recorder/recorder.h"

namespace ringside::api {
class Server;
}

namespace ringside::app {

class Fleet;

struct Descriptors {
  model::UniqueFd ingest_listener;
  model::UniqueFd api_listener;
  ingest::DescriptorKeeper keeper;
};

class Daemon {
 public:
  // Serves on threads of its own. Throws cli::Error.
  Daemon(const Config& config, Descriptors descriptors, bool embedded);
  // Stores what producers have recorded so far.
  ~Daemon();

  ingest::Ingestor& ingestor() { return *ingestor_; }

 private:
  std::unique_ptr<store::Store> store_;
  recorder::Recorder recorder_;
  std::unique_ptr<ingest::Ingestor> ingestor_;
  std::unique_ptr<Fleet> fleet_;
  std::unique_ptr<api::Server> server_;
};

}  // namespace ringside::app
