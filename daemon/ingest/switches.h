// The pauses and lifted budgets that callers have asked for.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>

#include "daemon/ingest/ingestor.h"
#include "daemon/ingest/producer.h"

namespace ringside::ingest {

struct Switch {
  model::Caller caller;
  Selection selection;
  // As in Control::paused_origins. None for a lifted budget.
  uint32_t origins = 0;
  bool paused = false;
  // By MonotonicNs.
  int64_t lifted_until_ns = 0;

  // Does nothing, and is false, for a producer that is not selected or not the caller's.
  bool ApplyTo(Producer& producer) const;
};

// Remembers them for the processes that attach later.
class Switches {
 public:
  void Remember(const Switch& latest);
  void ApplyTo(Producer& producer) const;

 private:
  // Oldest first.
  std::deque<Switch> switches_;
};

}  // namespace ringside::ingest
