// Shares the draining thread's time equally among the users who have work for it.
#pragma once

#include <sys/types.h>

#include <algorithm>
#include <cstdint>
#include <deque>
#include <map>

namespace ringside::ingest {

// The user who has had the least time goes next, and one user's items take turns.
template <typename T>
class FairQueue {
 public:
  bool empty() const { return lanes_.empty(); }

  void Push(uid_t user, T* item) {
    // Being idle earns no credit, and pays no debt.
    int64_t& spent_ns = spent_ns_[user];
    spent_ns = std::max(spent_ns, floor_ns_);
    lanes_[user].push_back(item);
  }

  T* Pop() {
    const auto lane = std::ranges::min_element(
        lanes_, {}, [this](const auto& candidate) { return spent_ns_[candidate.first]; });
    floor_ns_ = spent_ns_[lane->first];
    T* item = lane->second.front();
    lane->second.pop_front();
    if (lane->second.empty()) lanes_.erase(lane);
    return item;
  }

  void Charge(uid_t user, int64_t time_ns) { spent_ns_[user] += time_ns; }

 private:
  // None is empty.
  std::map<uid_t, std::deque<T*>> lanes_;
  std::map<uid_t, int64_t> spent_ns_;
  int64_t floor_ns_ = 0;
};

}  // namespace ringside::ingest
