// One user's share of the daemon.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "daemon/ingest/closer.h"
#include "daemon/ingest/quotas.h"
#include "daemon/ingest/status.h"

namespace ringside::ingest {

// One thread at a time takes from it, and any may give back.
struct Allowance {
  uint64_t limit = 0;
  std::atomic<uint64_t> used = 0;
};

// A part of an allowance, which goes back when the lease ends.
class Lease {
 public:
  explicit Lease(Allowance& allowance) : allowance_(&allowance) {}
  Lease(Lease&& other) noexcept
      : allowance_(other.allowance_), held_(std::exchange(other.held_, 0)) {}
  ~Lease() { allowance_->used -= held_; }

  // Takes all of `amount`, or nothing.
  [[nodiscard]] bool Take(uint64_t amount) {
    if (amount > allowance_->limit - allowance_->used) return false;
    allowance_->used += amount;
    held_ += amount;
    return true;
  }

  uint64_t held() const { return held_; }

 private:
  Allowance* allowance_;
  uint64_t held_ = 0;
};

// Outlives its leases.
class Account {
 public:
  Account(uid_t user_id, const Quotas& quotas);

  // Notes it for `status`, and logs the first of each reason. These three are for any thread.
  void Refuse(const std::string& reason, int64_t pid, bool turned_away = false);
  // The same for a process of which nothing is read.
  void TurnAway(const std::string& reason, int64_t pid) { Refuse(reason, pid, true); }
  void ListRefusals(std::vector<Refusal>& refusals) const;

  const uid_t uid;
  const std::string owner;
  // Live processes.
  Allowance connections;
  // Those, and the ones that have yet to greet, or have ended and wait to be read.
  Allowance places;
  Allowance mapped_bytes;
  Allowance names;
  Allowance definition_bytes;
  Closer closer;

 private:
  mutable std::mutex refusals_mutex_;
  std::map<std::string, Refusal> refusals_;
};

}  // namespace ringside::ingest
