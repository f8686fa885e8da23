// The longest chain of operator durations along a DAG's edges, and what each operator means to it.
#pragma once

#include <cstdint>
#include <span>
#include <utility>
#include <vector>

namespace ringside::stats {

class CriticalPath {
 public:
  using Edge = std::pair<uint32_t, uint32_t>;

  struct Op {
    // By how much it could grow without lengthening the path; 0 if it is on a longest one.
    double slack = 0;
    // By how much the path would shrink if it took no time.
    double gain = 0;
  };

  // The edges' ids are below `op_count`. They may repeat.
  CriticalPath(uint32_t op_count, std::span<const Edge> edges);

  // The operators of one cycle, in order; empty if there is none.
  const std::vector<uint32_t>& cycle() const { return cycle_; }

  // Returns the path's length, in O(edges + operators * log(operators)). Only without a cycle.
  // Durations are whole and not negative, which makes results exact up to 2^53 (104 days).
  double Measure(std::span<const double> durations);

  // By id, as of the last Measure.
  const std::vector<Op>& ops() const { return ops_; }

 private:
  void FindCycle(std::span<const Edge> edges, const std::vector<uint32_t>& unmet);
  void FindGains(double length);

  // A place is an index into this topological order of ids.
  std::vector<uint32_t> order_;
  // As places, sorted: so each edge comes after all that lead to it.
  std::vector<Edge> edges_;
  std::vector<uint32_t> cycle_;
  std::vector<Op> ops_;

  // By place: its duration, and the longest chains that end just before it and begin just after.
  std::vector<double> own_;
  std::vector<double> before_;
  std::vector<double> after_;
  // For each place, and the end, how many critical operators have an earlier one.
  std::vector<uint32_t> critical_before_;
  // See FindGains.
  std::vector<double> detours_;
};

}  // namespace ringside::stats
