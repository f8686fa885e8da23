#include "daemon/stats/launch_timeline.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <utility>

#include "daemon/stats/merge_tail.h"

namespace ringside::stats {
namespace {

using TimelineLaunch = LaunchTimeline::Launch;
using TimelineInterval = LaunchTimeline::Interval;

void SumRunningTime(std::vector<TimelineLaunch>& launches, size_t from) {
  uint64_t running_ns = from == 0 ? 0 : launches[from - 1].running_ns;
  for (TimelineLaunch& launch : std::span(launches).subspan(from)) {
    launch.running_ns = running_ns += launch.gpu_ns;
  }
}

void ReportPairs(std::span<TimelineInterval> intervals, std::span<TimelineLaunch> launches,
                 LaunchTimeline::Report report) {
  if (launches.empty()) return;
  constexpr auto kTime = &TimelineLaunch::time_ns;
  for (TimelineInterval& interval : intervals) {
    if (interval.start_ns > launches.back().time_ns) continue;
    const auto first = std::ranges::lower_bound(launches, interval.start_ns, {}, kTime);
    if (first->time_ns >= interval.end_ns) continue;
    const auto last = std::ranges::lower_bound(first, launches.end(), interval.end_ns, {}, kTime);
    report(interval, {first, last});
    interval.paired = true;
  }
}

}  // namespace

uint64_t LaunchTimeline::Settle(Report report) {
  uint64_t late = 0;
  if (!new_launches_.empty()) {
    MergeTail(new_launches_, 0, &Launch::time_ns);
    SumRunningTime(new_launches_, 0);
    late = std::ranges::lower_bound(new_launches_, forgotten_until_ns_, {}, &Launch::time_ns) -
           new_launches_.begin();
    const std::span old = std::span(intervals_).first(settled_intervals_);
    const auto first =
        std::ranges::upper_bound(old, new_launches_[0].time_ns, {}, &Interval::end_ns);
    ReportPairs({first, old.end()}, new_launches_, report);

    const size_t known = launches_.size();
    launches_.insert(launches_.end(), new_launches_.begin(), new_launches_.end());
    SumRunningTime(launches_, MergeTail(launches_, known, &Launch::time_ns));
    new_launches_.clear();
  }
  ReportPairs(std::span(intervals_).subspan(settled_intervals_), launches_, report);
  MergeTail(intervals_, settled_intervals_, &Interval::end_ns);
  settled_intervals_ = intervals_.size();
  return late;
}

void LaunchTimeline::ForgetIntervals(size_t keep) {
  if (intervals_.size() <= keep) return;
  const auto kept = intervals_.end() - static_cast<ptrdiff_t>(keep);
  forgotten_until_ns_ = std::max(forgotten_until_ns_, kept[-1].end_ns);
  intervals_ = std::vector(kept, intervals_.end());
  settled_intervals_ = keep;
}

uint64_t LaunchTimeline::FoldLaunches(size_t keep, std::span<const int64_t> open_starts) {
  if (launches_.size() <= keep) return 0;
  const std::span old = std::span(launches_).first(launches_.size() - keep);
  std::vector<Launch> folded;
  // By name, and by whether they are claimed.
  absl::flat_hash_map<std::pair<model::NameId, bool>, size_t> places;
  auto next_start = open_starts.begin();
  for (const Launch& launch : old) {
    for (; next_start != open_starts.end() && *next_start <= launch.time_ns; ++next_start) {
      places.clear();
    }
    if (next_start == open_starts.begin()) continue;
    const bool claimed = launch.claimed > 0;
    size_t& place = places.try_emplace({launch.name, claimed}, folded.size()).first->second;
    if (place < folded.size() && folded[place].count > UINT32_MAX - launch.count) {
      place = folded.size();
    }
    if (place == folded.size()) {
      folded.push_back({next_start[-1], 0, launch.name, 0, 0, claimed ? 1U : 0U});
    }
    folded[place].gpu_ns += launch.gpu_ns;
    folded[place].count += launch.count;
  }
  // With too many names under too many open spans to fold, the oldest have to go.
  const auto excess = std::span(folded).first(folded.size() - std::min(folded.size(), keep));
  uint64_t dropped = 0;
  for (const Launch& launch : excess) dropped += launch.count;
  folded.erase(folded.begin(), folded.begin() + std::ssize(excess));
  folded.insert(folded.end(), launches_.end() - static_cast<ptrdiff_t>(keep), launches_.end());
  launches_ = std::move(folded);
  SumRunningTime(launches_, 0);
  return dropped;
}

int64_t LaunchTimeline::latest_ns() const {
  return std::max(launches_.empty() ? 0 : launches_.back().time_ns,
                  intervals_.empty() ? 0 : intervals_.back().end_ns);
}

}  // namespace ringside::stats
