// What the readers of one producer's rings and ledgers work with.
#pragma once

#include <cstdint>

#include "daemon/ingest/catalog.h"
#include "daemon/ingest/clock.h"
#include "daemon/ingest/region.h"
#include "daemon/model/events.h"

namespace ringside::ingest {

inline constexpr char kMalformedReason[] =
    "Part of a process's shared memory was malformed, and was skipped. The program may have "
    "overwritten it.";

struct Feed {
  const Region& region;
  const Catalog& catalog;
  const SourceClock& clock;
  model::Source& source;
  // Readers append to it, and the producer passes it on.
  model::EventBatch& batch;
  // How many malformed parts were skipped.
  uint64_t malformed = 0;
};

}  // namespace ringside::ingest
