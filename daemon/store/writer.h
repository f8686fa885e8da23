// Adds updates to the tables, inside a write transaction.
#pragma once

#include <cstdint>

#include "daemon/model/update.h"
#include "daemon/store/database.h"
#include "daemon/store/queue.h"
#include "daemon/store/snapshot.h"

namespace ringside::store {

class Writer {
 public:
  using Work = absl::FunctionRef<void(Connection&, Writer&)>;

  // Runs `work` in a transaction. Merging reads older blocks, and damage among them must not keep
  // new data out: so `work` may run again, in a transaction that merges nothing.
  static absl::Status Transact(Database& database, Work work);

  // Stores and queues what was gained from `since_ns` to the update's own time. Returns the id of
  // its scope.
  int64_t Add(const model::Update& update, int64_t since_ns);

  int64_t now_ns() const { return now_ns_; }

 private:
  Writer(Connection& connection, bool merges);

  void AddRows(int64_t scope, const model::Update& update, int64_t since_ns);
  void Tidy(int64_t scope, const std::string& kind);
  void AddDefinition(int64_t scope, const std::string& owner, const model::Definition& definition);
  void AddState(int64_t scope, const model::Update& update, const model::State& state);

  Connection& connection_;
  const bool merges_;
  const int64_t now_ns_;
  const Forwarding forwarding_;
};

// Makes the scope, or widens its times. Returns its id.
int64_t TouchScope(Connection& connection, const StoredScope& stored);

}  // namespace ringside::store
