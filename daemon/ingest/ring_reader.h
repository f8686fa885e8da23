// Turns one slot's rings into events.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "client/src/layout/layout.h"
#include "daemon/ingest/feed.h"

namespace ringside::ingest {

// `name` is as a Slot or a ThreadRecord has it.
void NameThread(int64_t tid, const std::array<char, 16>& name, model::Thread& thread);

// Keeps the geometry and the position to itself: the shared tail is only ever read once.
class RingReader {
 public:
  // `position` is how far the events are in the store.
  RingReader(const layout::Slot& slot, uint64_t position);

  // False if it cannot follow the slot's earlier rings. Its memory has been claimed.
  bool AddRing(const layout::RingDefinition& ring);

  // Reads one batch of the events before `head`, and returns how many words they took. Every
  // call gets closer to `head`. A record that is malformed costs all up to there.
  // The batch is empty.
  uint64_t Read(const layout::Slot& slot, uint64_t head, Feed& feed);

  // Lets the writer reuse what was read. Returns whether the ring had filled up meanwhile.
  bool Release(layout::Slot& slot);

  uint64_t position() const { return position_; }

 private:
  std::vector<layout::RingDefinition> rings_;
  uint64_t position_;
  // The writer may overwrite all before this. It is past position_ while this daemon reads again
  // what an earlier one read and did not store.
  uint64_t released_;
};

}  // namespace ringside::ingest
