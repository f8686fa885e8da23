// The entries of the outbox: adding them, and keeping them within bounds through an outage.
#pragma once

#include <cstdint>
#include <vector>

#include "daemon/model/update.h"
#include "daemon/store/chore.h"
#include "daemon/store/outbox.h"

namespace ringside::store {

Forwarding ForwardingOf(Connection& connection);
Backlog BacklogOf(Connection& connection);

struct Queueing {
  Forwarding mode = Forwarding::kOff;
  // The update holds what was gained from this time to its own.
  int64_t since_ns = 0;
  int64_t queued_ns = 0;
};

// Splits the update into entries by bytes. A state or a definition replaces its unsent predecessor.
void Enqueue(Connection& connection, const model::Update& update, const Queueing& queueing);

// Merges each scope's unsent rows within periods of `width_ns`, oldest first. Totals stay the same.
Chores CoarsenQueue(Connection& connection, int64_t width_ns);
// Gives up and counts unsent entries, always the oldest of the owner who has the most bytes.
Chores DropFromQueue(Connection& connection);

}  // namespace ringside::store
