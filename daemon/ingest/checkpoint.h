// How far a producer's memory has been read, as the store keeps it beside the rows.
//
// All of a producer's keys start with its prefix. One holds the Progress, and one for each part of
// a ledger holds the counts and sums of its entries, so that only the parts that changed are put.
#pragma once

#include <absl/status/statusor.h>
#include <sys/types.h>

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "client/src/layout/layout.h"
#include "daemon/store/store.h"

namespace ringside::ingest {

// A region's id as text, which is also its Process::id.
std::string RegionName(const layout::RegionId& id);
std::string CheckpointPrefix(uid_t uid, const layout::RegionId& id);

struct RegionKey {
  uid_t uid = 0;
  layout::RegionId id = {};
};
std::optional<RegionKey> ParseCheckpointPrefix(const std::string& prefix);

struct Progress {
  // The process has ended and all of it is stored. Nothing else is kept then.
  bool finished = false;
  uint32_t definitions = 0;
  std::array<uint64_t, static_cast<size_t>(layout::Shortage::kCount)> shortages = {};
  // By slot.
  std::map<uint32_t, uint64_t> positions;
};

// The offset in the region of a part's first entry, and four words for each entry.
using LedgerParts = std::map<uint64_t, std::vector<uint64_t>>;

struct Resumption {
  // Whether the store had any checkpoint.
  bool known = false;
  Progress progress;
  LedgerParts ledger_parts;
};

store::Checkpoint EncodeProgress(const std::string& prefix, const Progress& progress);
store::Checkpoint EncodeLedgerPart(const std::string& prefix, uint64_t offset,
                                   std::span<const uint64_t> words);

// `checkpoints` are all those of one prefix. A new producer has none.
absl::StatusOr<Resumption> DecodeCheckpoints(std::span<const store::Checkpoint> checkpoints);

}  // namespace ringside::ingest
