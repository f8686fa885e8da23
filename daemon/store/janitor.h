// Decides which chores keep the store within its age and size, and runs them.
#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <string>
#include <thread>

#include "daemon/store/chore.h"
#include "daemon/store/database.h"
#include "daemon/store/store.h"

namespace ringside::store {

class Janitor {
 public:
  Janitor(Database& database, const Options& options);
  ~Janitor();

  absl::Status Pass(int64_t now_ns);

  // Wakes the thread if the store has grown. Far past the limit, the writer has to wait for it.
  void AfterWrite();

 private:
  using Planner = absl::FunctionRef<Chores(Connection&)>;

  void Loop();
  absl::Status LockedPass(int64_t now_ns);
  absl::Status Age(int64_t now_ns);
  absl::Status BoundOutbox();
  absl::Status BoundSize(int64_t now_ns);
  // Returns the bytes that it freed, which may be fewer or more than `wanted_bytes`.
  absl::StatusOr<int64_t> Shrink(const std::string& owner, int64_t wanted_bytes, int64_t now_ns);
  // Stops once `wanted_bytes` are free, and subtracts what it freed.
  absl::Status Run(Planner planner, int64_t& wanted_bytes);
  absl::Status ReturnFreePages();

  int64_t PartOfMax(double share) const;

  Database& database_;
  const Options options_;
  std::atomic<int64_t> bytes_after_pass_ = 0;
  // A pass ends early after this time.
  std::atomic<int64_t> give_up_ns_ = INT64_MAX;

  std::mutex pass_mu_;
  // Guards the two flags, and is never held with `pass_mu_`.
  std::mutex mu_;
  std::condition_variable wake_;
  bool woken_ = false;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace ringside::store
