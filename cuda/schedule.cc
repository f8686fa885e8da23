#include "cuda/schedule.h"

#include <algorithm>

namespace ringside::cuda {
namespace {

constexpr size_t kMostStretches = 4096;
constexpr double kLongestLingerNs = 2e9;

}  // namespace

// With room for all, Follow cannot fail.
Schedule::Schedule() { stretches_.reserve(kMostStretches); }

bool Schedule::Follow(bool wanted, bool may_linger) {
  const uint64_t now_ticks = ringside_ticks();
  if (wanted) {
    if (!stretches_.empty() && stretches_.back().until_ticks == kOpen) return true;
    if (stretches_.size() == kMostStretches) {
      stretches_.erase(stretches_.begin(), stretches_.begin() + (kMostStretches / 4));
    }
    stretches_.push_back({now_ticks});
    return true;
  }
  if (stretches_.empty() || stretches_.back().off_ticks != kOpen) return false;
  uint64_t& until_ticks = stretches_.back().until_ticks;
  until_ticks = std::min(until_ticks, now_ticks);
  if (may_linger && read_until_ticks_ < until_ticks &&
      static_cast<double>(now_ticks - until_ticks) * ringside_ns_per_tick() < kLongestLingerNs) {
    return true;
  }
  for (auto last = stretches_.rbegin(); last != stretches_.rend() && last->off_ticks == kOpen;
       ++last) {
    last->off_ticks = now_ticks;
  }
  return false;
}

Schedule::Verdict Schedule::Judge(const ringside_gpu_event& event, bool in_graph) const {
  if (event.launch_time == 0 && !in_graph) return Verdict::kKeep;
  const uint64_t launch_ticks = event.launch_time != 0 ? event.launch_time : event.start;
  const auto next = std::ranges::upper_bound(stretches_, launch_ticks, {}, &Stretch::from_ticks);
  if (next == stretches_.begin()) return Verdict::kKeep;
  if (launch_ticks >= next[-1].until_ticks) return Verdict::kUnwanted;
  return in_graph && event.end > next[-1].off_ticks ? Verdict::kOverwritten : Verdict::kKeep;
}

}  // namespace ringside::cuda
