// Finds a daemon and hands it the region, without ever waiting for it.
#pragma once

#include <sys/un.h>

#include <cstdint>

#include "client/src/system.h"

namespace ringside::client {

class Region;

// Forked children inherit it, so that they can close their copies of the descriptors. Callers hold
// Life::connecting.
class Connection {
 public:
  // Delivers the region unless a daemon has it, or the last look was less than `interval_ns` ago.
  void Look(Region& region, int64_t interval_ns);
  // The same at exit, after which there is no later look.
  void LookLastTime(Region& region);
  // Asks the daemon for a pass.
  void Wake(Region& region);
  void Close();

 private:
  using Path = FixedText<sizeof(sockaddr_un::sun_path) - 1>;

  // Tells a socket file from an earlier one at its path.
  struct Listener {
    uint64_t inode = 0;
    int64_t changed_ns = 0;

    bool operator==(const Listener&) const = default;
  };

  void TurnTo(const Region& region);
  bool StillConnected();
  // Whether the search ends at this folder.
  bool TryFolder(Region& region, const Path& folder);
  bool Send(const Region& region);

  uint32_t generation_ = 0;
  // From RINGSIDE_RUNTIME_DIR, or empty.
  Path named_folder_;
  GuardedFd memfd_;
  GuardedFd socket_;
  int64_t last_look_ns_ = 0;
  uint32_t deliveries_ = 0;
  // Of the last delivery.
  uint32_t uid_ = 0;
  Listener listener_;
  // The daemon hung up, so it may not have the region. Otherwise the program closed the socket.
  bool hung_up_ = false;
  // At the last look.
  bool queue_was_full_ = false;
};

}  // namespace ringside::client
