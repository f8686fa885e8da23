// What a collector does with a forwarded batch: decode it, store it, queue it for another
// collector, roll it up and answer queries on it.
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <string>

#include "daemon/model/codec.h"
#include "daemon/store/inbox.h"
#include "daemon/store/outbox.h"
#include "daemon/store/periods.h"
#include "ringside/v1/forward.pb.h"

namespace ringside::store {
namespace {

void Require(bool condition) {
  if (!condition) std::abort();
}

class FuzzedCollector {
 public:
  FuzzedCollector() {
    Require(mkdtemp(folder_.data()) != nullptr);
    store_ = Store::Open({.directory = folder_, .max_bytes = 1 << 20, .maintains_itself = false})
                 .value();
    Require(Outbox(*store_).SetMode(Forwarding::kEverything).ok());
  }
  FuzzedCollector(const FuzzedCollector&) = delete;
  ~FuzzedCollector() {
    store_.reset();
    std::error_code ignored;
    std::filesystem::remove_all(folder_, ignored);
  }

  void Take(std::string_view batch) {
    const absl::StatusOr<Receipt> receipt =
        Inbox(*store_).Receive({"host", true, "id", ++sequence_, kSecondNs}, batch);
    Require(receipt.ok() || absl::IsInvalidArgument(receipt.status()));
    if (sequence_ % 64 != 0) return;
    Query();
    Require(store_->Maintain(sequence_ % 512 == 0 ? ClampTime(INT64_MAX) : kDayNs).ok());
    Require(store_->health().problem.empty());
  }

 private:
  void Query() {
    const Snapshot snapshot = store_->Read({.sees_all = true}).value();
    const std::vector<StoredScope> scopes = snapshot.Scopes().value();
    for (const StoredScope& stored : scopes) Require(stored.scope.host == "host");
    Require(snapshot.TopNames(scopes, {"k"}, {"m"}).ok());
    for (const int64_t interval_ns : {int64_t{0}, kMinuteNs}) {
      const RowSet set = snapshot.Rows(scopes, {.kind = "k", .interval_ns = interval_ns}).value();
      for (const GroupedRow& grouped : set.rows) {
        const model::Distribution& recorded = grouped.row.aggregate.recorded;
        if (recorded.count > 0) Require(!(recorded.Quantile(0.5) > recorded.max));
      }
    }
  }

  std::string folder_ = std::filesystem::temp_directory_path() / "ringside-fuzz-XXXXXX";
  std::unique_ptr<Store> store_;
  int64_t sequence_ = 0;
};

// Random bytes seldom parse, so they are also laid over a valid entry, three at a time: a place,
// and what to put there.
std::string PatchedBatch(std::string_view patches) {
  model::Update update{{"owner", "host", "job", "run", 1},
                       kHourNs,
                       {{"k", "a", "m", {{"key", "value"}}}, {"k", "b", "m", {}, {}, true}},
                       {{"hash", "content"}},
                       {{"kind", "key", "content"}}};
  for (model::Row& row : update.rows) {
    for (const double value : {-1.0, 0.0, 1e9}) row.aggregate.Add(value);
    row.aggregate.SeenAt(1);
  }
  v1::BatchEntry entry;
  entry.set_since_ns(kMinuteNs);
  model::Encode(update, *entry.mutable_update());
  std::string bytes = entry.SerializeAsString();
  for (; patches.size() >= 3; patches.remove_prefix(3)) {
    const size_t place =
        static_cast<uint8_t>(patches[0]) + (256 * static_cast<size_t>(patches[1] & 1));
    bytes[place % bytes.size()] = patches[2];
  }
  v1::Batch batch;
  batch.add_entries(bytes);
  return batch.SerializeAsString();
}

}  // namespace
}  // namespace ringside::store

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  // Protobuf would log each text that is not UTF-8.
  const google::protobuf::LogSilencer silence;
  static ringside::store::FuzzedCollector collector;
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  collector.Take(input);
  collector.Take(ringside::store::PatchedBatch(input.substr(0, 24)));
  return 0;
}
