// A store in a folder of its own, and short ways to fill and read it.
#pragma once

#include <absl/time/clock.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <string>

#include "daemon/store/periods.h"
#include "daemon/store/store.h"

namespace ringside::store {

template <typename Value>
Value Must(absl::StatusOr<Value> result) {
  if (!result.ok()) throw std::runtime_error(result.status().ToString());
  return *std::move(result);
}

inline void Must(const absl::Status& status) {
  if (!status.ok()) throw std::runtime_error(status.ToString());
}

inline model::Row TimeRow(std::string name, double value, uint64_t count = 1) {
  model::Row row{.kind = "span", .name = std::move(name), .measure = "time"};
  for (uint64_t i = 0; i < count; ++i) row.aggregate.Add(value);
  return row;
}

// "name0" takes 1, "name1" takes 2, and so on.
inline std::vector<model::Row> ManyRows(int count, const std::string& prefix = "name") {
  std::vector<model::Row> rows;
  rows.reserve(count);
  for (int i = 0; i < count; ++i) rows.push_back(TimeRow(prefix + std::to_string(i), i + 1));
  return rows;
}

inline uint64_t CountOf(const RowSet& set) {
  uint64_t count = 0;
  for (const GroupedRow& grouped : set.rows) count += grouped.row.aggregate.count;
  return count;
}

class TestStore {
 public:
  explicit TestStore(int64_t max_bytes = Options().max_bytes) {
    std::string folder = std::filesystem::temp_directory_path() / "ringside-store-XXXXXX";
    if (mkdtemp(folder.data()) == nullptr) throw std::runtime_error("cannot make a folder");
    options = {.directory = folder + "/state", .max_bytes = max_bytes, .maintains_itself = false};
    Reopen();
  }
  TestStore(const TestStore&) = delete;
  ~TestStore() {
    store.reset();
    std::filesystem::remove_all(options.directory.parent_path());
  }

  void Reopen() {
    store.reset();
    store = Must(Store::Open(options));
  }

  void Add(int64_t time_ns, std::vector<model::Row> rows) const {
    Must(store->Write({.updates = {{scope, time_ns, std::move(rows)}}}));
  }

  Snapshot ReadAll() const { return Must(store->Read({.sees_all = true})); }

  RowSet Rows(RowQuery query = {}, const ScopeFilter& filter = {}) const {
    if (query.kind.empty()) query.kind = "span";
    const Snapshot snapshot = ReadAll();
    return Must(snapshot.Rows(Must(snapshot.Scopes(filter)), query));
  }

  const int64_t now_ns = absl::GetCurrentTimeNanos();
  // Two days back, so that tests can write a day and a half without passing the present.
  const int64_t midnight_ns = StartOf(now_ns, kDayNs) - (2 * kDayNs);
  model::Scope scope{"alice", "host", "job", "run"};
  Options options;
  std::unique_ptr<Store> store;
};

}  // namespace ringside::store
