#include "daemon/stats/critical_path.h"

#include <algorithm>
#include <bit>

namespace ringside::stats {

CriticalPath::CriticalPath(uint32_t op_count, std::span<const Edge> edges)
    : edges_(edges.begin(), edges.end()) {
  std::ranges::sort(edges_);
  std::vector<uint32_t> unmet(op_count);
  for (const auto& [from, to] : edges_) ++unmet[to];
  for (uint32_t id = 0; id < op_count; ++id) {
    if (unmet[id] == 0) order_.push_back(id);
  }
  std::vector<uint32_t> places(op_count);
  for (uint32_t place = 0; place < order_.size(); ++place) {
    const uint32_t id = order_[place];
    places[id] = place;
    for (const auto& [from, to] : std::ranges::equal_range(edges_, id, {}, &Edge::first)) {
      if (--unmet[to] == 0) order_.push_back(to);
    }
  }
  if (order_.size() < op_count) {
    FindCycle(edges, unmet);
    return;
  }
  for (auto& [from, to] : edges_) {
    from = places[from];
    to = places[to];
  }
  std::ranges::sort(edges_);
}

// Every operator that still waits does so for another such one, so walking back must repeat.
void CriticalPath::FindCycle(std::span<const Edge> edges, const std::vector<uint32_t>& unmet) {
  std::vector<uint32_t> waits_for(unmet.size());
  uint32_t id = 0;
  for (const auto& [from, to] : edges) {
    if (unmet[from] == 0) continue;
    waits_for[to] = from;
    id = to;
  }
  for (size_t step = 0; step < unmet.size(); ++step) id = waits_for[id];
  for (; cycle_.empty() || id != cycle_.front(); id = waits_for[id]) cycle_.push_back(id);
  std::ranges::reverse(cycle_);
  std::ranges::rotate(cycle_, std::ranges::min_element(cycle_));
}

double CriticalPath::Measure(std::span<const double> durations) {
  const size_t count = order_.size();
  own_.resize(count);
  for (size_t place = 0; place < count; ++place) own_[place] = durations[order_[place]];
  before_.assign(count, 0);
  after_.assign(count, 0);
  for (const auto& [from, to] : edges_) {
    before_[to] = std::max(before_[to], before_[from] + own_[from]);
  }
  for (size_t edge = edges_.size(); edge-- > 0;) {
    const auto [from, to] = edges_[edge];
    after_[from] = std::max(after_[from], own_[to] + after_[to]);
  }
  const auto through = [&](size_t place) { return before_[place] + own_[place] + after_[place]; };
  double length = 0;
  for (size_t place = 0; place < count; ++place) length = std::max(length, through(place));

  ops_.resize(count);
  critical_before_.assign(count + 1, 0);
  for (size_t place = 0; place < count; ++place) {
    const double slack = length - through(place);
    ops_[order_[place]] = {.slack = slack};
    critical_before_[place + 1] = critical_before_[place] + (slack == 0 ? 1 : 0);
  }
  FindGains(length);
  return length;
}

// Without an operator's time, the longest path is either the old one less that time, or the longest
// that avoids the operator. In topological order, such a detour ends before the operator's place,
// begins after it, or has one edge that leaps over it. So each operator and edge offers a length to
// a range of critical operators, and each of those wants the best offer.
//
// `detours_` is a sparse table, used backwards: row k holds offers to 2^k operators from each
// index on. An offer goes to two overlapping blocks, and the rows are then pushed down to row 0.
void CriticalPath::FindGains(double length) {
  const size_t critical_count = critical_before_.back();
  if (critical_count == 0) return;
  detours_.assign(critical_count, 0);
  const auto raise = [&](size_t row, size_t index, double detour) {
    double& best = detours_[(row * critical_count) + index];
    best = std::max(best, detour);
  };
  for (const auto& [from, to] : edges_) {
    const size_t begin = critical_before_[from + 1];
    const size_t end = critical_before_[to];
    if (begin == end) continue;
    const size_t row = std::bit_width(end - begin) - 1;
    detours_.resize(std::max(detours_.size(), (row + 1) * critical_count));
    const double detour = before_[from] + own_[from] + own_[to] + after_[to];
    raise(row, begin, detour);
    raise(row, end - (size_t{1} << row), detour);
  }
  for (size_t row = (detours_.size() / critical_count) - 1; row > 0; --row) {
    const size_t half = size_t{1} << (row - 1);
    for (size_t index = 0; index + (2 * half) <= critical_count; ++index) {
      const double detour = detours_[(row * critical_count) + index];
      raise(row - 1, index, detour);
      raise(row - 1, index + half, detour);
    }
  }

  const auto is_critical = [&](size_t place) {
    return critical_before_[place + 1] > critical_before_[place];
  };
  double ends_earlier = 0;
  for (size_t place = 0; place < order_.size(); ++place) {
    if (is_critical(place)) raise(0, critical_before_[place], ends_earlier);
    ends_earlier = std::max(ends_earlier, before_[place] + own_[place]);
  }
  double begins_later = 0;
  for (size_t place = order_.size(); place-- > 0;) {
    if (is_critical(place)) {
      const double detour = std::max(detours_[critical_before_[place]], begins_later);
      ops_[order_[place]].gain = std::clamp(length - detour, 0.0, own_[place]);
    }
    begins_later = std::max(begins_later, own_[place] + after_[place]);
  }
}

}  // namespace ringside::stats
