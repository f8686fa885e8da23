// Takes in the batches that other daemons' outboxes send, each exactly once.
#pragma once

#include <absl/status/statusor.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <mutex>
#include <string>
#include <string_view>

#include "daemon/store/store.h"

namespace ringside::store {

struct Delivery {
  std::string host;
  // All data is filed under `host`, whatever host it claims to be from.
  bool only_own_host = true;
  std::string store_id;
  // 0 with no batch: the host only shows that it is alive.
  int64_t sequence = 0;
  int64_t interval_ns = 0;
};

struct Receipt {
  bool duplicate = false;
  // Why some entries were left out, if any were.
  std::string refusal;
};

// Thread-safe.
class Inbox {
 public:
  explicit Inbox(Store& store) : store_(store) {}

  // Takes a serialized ringside.v1.Batch, and returns once it is on the disk.
  absl::StatusOr<Receipt> Receive(const Delivery& delivery, std::string_view batch_untrusted);

  // Shows in Snapshot::Senders until a call of the host succeeds.
  absl::Status NoteRefusal(const std::string& host, const std::string& reason);

 private:
  absl::StatusOr<Receipt> Commit(const Delivery& delivery, std::string_view batch_untrusted);

  Store& store_;
  // A decoded batch is several times its bytes, so only one is decoded while another is written.
  std::array<std::mutex, 2> lanes_;
  std::atomic<size_t> calls_ = 0;
};

}  // namespace ringside::store
