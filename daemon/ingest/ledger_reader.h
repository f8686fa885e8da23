// Turns one slot's cumulative ledger into what its counts have gained.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "client/src/layout/layout.h"
#include "daemon/ingest/checkpoint.h"
#include "daemon/ingest/feed.h"

namespace ringside::ingest {

class LedgerReader {
 public:
  // Its memory has been claimed. Moves what the store has of it out of `stored`.
  void AddBlock(const layout::LedgerDefinition& block, LedgerParts& stored);

  // Appends the totals and losses. False if an entry could not be read, because it would not stand
  // still or its id is not yet known: the next scan makes up for it.
  bool Scan(Feed& feed);

  // Appends the parts that changed since the last call.
  void Save(const std::string& prefix, std::vector<store::Checkpoint>& checkpoints);

  uint64_t entries() const { return entries_; }

 private:
  struct Part {
    uint64_t offset;
    uint32_t capacity;
    bool changed = false;
    // The count and the three sums of each used entry, as they were last read.
    std::vector<uint64_t> seen;
  };

  static bool ScanPart(Part& part, Feed& feed);

  std::vector<Part> parts_;
  uint64_t entries_ = 0;
};

}  // namespace ringside::ingest
