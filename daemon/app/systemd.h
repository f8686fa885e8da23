// The daemon's side of a systemd unit: the descriptors that it passes, its store and its watchdog.
#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <memory>
#include <thread>
#include <vector>

#include "daemon/app/notifier.h"
#include "daemon/ingest/keeper.h"
#include "daemon/model/unique_fd.h"

namespace ringside::app {

// Empty unless it is a unix socket, the only kind that tells who is calling.
std::filesystem::path SocketPathOf(int fd);

// Outside a unit, the descriptors are not valid and the methods do nothing.
class Systemd {
 public:
  // Owns every descriptor that systemd passed, so a process makes just one. Throws cli::Error.
  Systemd();

  // Both listen, or neither is valid. Their folder and modes are then the socket unit's business:
  // the daemon may be unable to write there, and must not remove the sockets.
  model::UniqueFd ingest_listener;
  model::UniqueFd api_listener;

  // Call once. The result must not outlive this object.
  ingest::DescriptorKeeper TakeKeeper();

  // Reports that the daemon serves, and feeds the watchdog for as long as `is_live` says so.
  // `is_live` gets the time within which a healthy daemon makes progress. The thread that calls it
  // is returned: destroy that before anything that `is_live` uses.
  [[nodiscard]] std::jthread Ready(std::function<bool(std::chrono::milliseconds)> is_live);

 private:
  void AdoptDescriptors();

  std::unique_ptr<Notifier> manager_;
  std::vector<ingest::NamedFd> kept_;
};

}  // namespace ringside::app
