// What producers send on their sockets.
#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <optional>

#include "client/src/layout/layout.h"
#include "daemon/ingest/closer.h"
#include "daemon/model/unique_fd.h"

namespace ringside::ingest {

struct Greeting {
  // Shared memory of some kind, which Region::Map has yet to check.
  model::UniqueFd memory;
  uint32_t delivery = 0;
  layout::RegionId region_id = {};
};

// Never blocks. Gives nothing while nothing has come, Cancelled if the peer hung up without a
// word, and any other error with a sentence for users.
absl::StatusOr<std::optional<Greeting>> ReceiveGreeting(int socket, Closer& closer);

// Reads what a peer has sent since its greeting. False if the connection is over.
bool ReceiveWakeups(int socket, Closer& closer);

}  // namespace ringside::ingest
