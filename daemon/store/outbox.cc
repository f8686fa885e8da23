#include "daemon/store/outbox.h"

#include <absl/random/random.h>
#include <absl/strings/str_format.h>

#include "daemon/model/status_macros.h"
#include "daemon/store/database.h"
#include "daemon/store/queue.h"
#include "ringside/v1/forward.pb.h"

namespace ringside::store {
namespace {

// A larger entry goes alone.
constexpr int64_t kBatchBytes = 3 << 20;

std::string RandomStoreId() {
  absl::BitGen random;
  return absl::StrFormat("%016x%016x", absl::Uniform<uint64_t>(random),
                         absl::Uniform<uint64_t>(random));
}

// The last of the oldest entries that fit a batch, or 0.
int64_t LastEntryOfBatch(Connection& connection) {
  int64_t last = 0;
  int64_t bytes = 0;
  for (Results entry = connection.Select("SELECT id, length(content) FROM outbox ORDER BY id");
       entry.Next();) {
    bytes += entry.Int(1);
    if (last != 0 && bytes > kBatchBytes) break;
    last = entry.Int(0);
  }
  return last;
}

std::optional<SealedBatch> ReadSealed(Connection& connection) {
  v1::Batch batch;
  for (Results entry = connection.Select("SELECT content FROM outbox WHERE sealed ORDER BY id");
       entry.Next();) {
    batch.add_entries(entry.Text(0));
  }
  Results number = connection.Select("SELECT store_id, sequence FROM forwarding");
  if (batch.entries().empty() || !number.Next()) return std::nullopt;
  return SealedBatch{number.Text(0), number.Int(1), batch.SerializeAsString()};
}

}  // namespace

absl::Status Outbox::SetMode(Forwarding mode) {
  bool changes = true;
  // Reading first lets a daemon start on a full disk.
  RINGSIDE_RETURN_IF_ERROR(
      database_.Read([&](Connection& connection) { changes = ForwardingOf(connection) != mode; }));
  if (!changes) return absl::OkStatus();
  return database_.Write(
      [&](Connection& connection) { connection.Run("UPDATE forwarding SET mode = ?", mode); });
}

absl::StatusOr<std::optional<SealedBatch>> Outbox::Next() {
  std::optional<SealedBatch> batch;
  const auto seal = [&](Connection& connection) {
    batch = ReadSealed(connection);
    const int64_t last = batch ? 0 : LastEntryOfBatch(connection);
    if (last == 0) return;
    if (connection.Run("UPDATE forwarding SET sequence = sequence + 1 WHERE store_id = ?1 "
                       "AND ?1 != ''",
                       store_id_) == 0) {
      store_id_ = RandomStoreId();
      connection.Run("UPDATE forwarding SET store_id = ?, sequence = 1", store_id_);
    }
    connection.Run("UPDATE outbox SET sealed = 1 WHERE id <= ?", last);
    batch = ReadSealed(connection);
  };
  RINGSIDE_RETURN_IF_ERROR(database_.Write(seal));
  // Or a power cut could undo the seal of a batch that the collector has.
  if (batch) {
    RINGSIDE_RETURN_IF_ERROR(database_.Flush());
  }
  return batch;
}

absl::Status Outbox::Acknowledge(const SealedBatch& batch) {
  return database_.Write([&](Connection& connection) {
    connection.Run(
        "DELETE FROM outbox WHERE sealed "
        "AND EXISTS (SELECT 1 FROM forwarding WHERE store_id = ? AND sequence = ?)",
        batch.store_id, batch.sequence);
  });
}

absl::StatusOr<Backlog> Outbox::Measure() const {
  Backlog backlog;
  RINGSIDE_RETURN_IF_ERROR(
      database_.Read([&](Connection& connection) { backlog = BacklogOf(connection); }));
  return backlog;
}

}  // namespace ringside::store
