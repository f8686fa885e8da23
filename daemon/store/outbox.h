// What waits to be forwarded. The store queues it in the transaction that aggregates it.
//
// A batch is sealed on disk before it is first sent, and is offered unchanged until it has been
// acknowledged. The receiver ignores a number that it has seen, so each entry counts exactly once.
#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <optional>
#include <string>

#include "daemon/store/store.h"

namespace ringside::store {

// Stored as numbers.
enum class Forwarding : uint8_t { kOff, kWithoutHostOnly, kEverything };

// No batch is larger: it leaves room for the largest graph.
inline constexpr size_t kMaxBatchBytes = 96 << 20;

struct SealedBatch {
  std::string store_id;
  int64_t sequence = 0;
  // A ringside.v1.Batch.
  std::string bytes;
};

struct Backlog {
  int64_t entries = 0;
  int64_t bytes = 0;
  // When the oldest entry was queued.
  std::optional<int64_t> oldest_ns;
  // Entries that were given up for lack of room, over the life of the store.
  int64_t dropped = 0;
};

class Outbox {
 public:
  explicit Outbox(Store& store) : database_(*store.database_) {}

  // Holds for later writes by every daemon that shares the store. What is queued stays.
  absl::Status SetMode(Forwarding mode);

  // The batch that is not yet acknowledged, else a new one, else nothing. Not from two threads.
  absl::StatusOr<std::optional<SealedBatch>> Next();
  absl::Status Acknowledge(const SealedBatch& batch);

  absl::StatusOr<Backlog> Measure() const;

 private:
  Database& database_;
  // The id that this object drew. A store that was copied or restored thus never reuses a number.
  std::string store_id_;
};

}  // namespace ringside::store
