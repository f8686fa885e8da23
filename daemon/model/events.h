// What live records and imported files both become, before `stats` and `recorder` see them.
//
// Whoever fills a batch has validated it: ids are in range and of the right kind, durations are not
// negative, values are finite. Times are nanoseconds since the Unix epoch, on one clock for the
// whole source that does not follow jumps of the wall clock.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "daemon/model/aggregate.h"
#include "daemon/model/source.h"
#include "daemon/model/spans.h"

namespace ringside::model {

struct ValueEvent {
  int64_t time_ns;
  double value;
  NameId name;
};

struct StepEvent {
  int64_t start_ns = 0;
  int64_t duration_ns = 0;
  // Counts from 1 in each process.
  uint64_t number = 0;
  // Whether operators and GPU work were recorded for the whole step.
  bool sampled = true;
  // It compiled or warmed up, so that it says nothing of a usual step.
  bool unusual = false;
};

// A kernel, copy or memset, as its name's kind tells.
struct GpuEvent {
  int64_t start_ns = 0;
  int64_t duration_ns = 0;
  // When the call that launched it began, and the Thread::tid that made it; 0 where unknown.
  int64_t launch_ns = 0;
  int64_t launch_tid = 0;
  uint64_t correlation_id = 0;
  uint64_t bytes = 0;
  NameId name = 0;
  uint32_t device = 0;
  uint32_t stream = 0;
  std::array<uint32_t, 3> grid = {};
  std::array<uint32_t, 3> block = {};
};

// One complete run after the warm-up.
struct DagRunEvent {
  struct Op {
    int64_t start_ns;
    int64_t duration_ns;
    // The Thread::tid that started it, or 0 where unknown.
    int64_t tid = 0;
  };

  DagId dag = 0;
  int64_t start_ns = 0;
  int64_t duration_ns = 0;
  // One for each operator of the DAG.
  std::vector<Op> ops;
};

// A graph's content, which comes before the first Total of its name.
struct GraphEvent {
  // Of kind kGraph; its Total counts each time that the graph was seen.
  NameId name = 0;
  int64_t time_ns = 0;
  std::string text;
  // Such as format, hashes, device, frames, the time to compile and the reason for it.
  Attributes details;
};

// Comes exactly once for each process and name, also across restarts of the daemon. The name has no
// attributes.
struct FirstUse {
  NameId name = 0;
  int64_t time_ns = 0;
};

// What a name's count and sums gained. They come from here alone, never from the events above.
struct Total {
  NameId name = 0;
  uint64_t count = 0;
  // Nanoseconds, or the values themselves.
  Sum sum;
  // A span's time outside its children, or the bytes of a transfer.
  uint64_t second_sum = 0;
};

// What a DAG's counts gained.
struct DagTotal {
  DagId dag = 0;
  // Complete runs after the warm-up, and their time.
  uint64_t runs = 0;
  uint64_t total_ns = 0;
  uint64_t warmup_runs = 0;
  uint64_t incomplete_runs = 0;
  // Calls that named an operator which the DAG does not have.
  uint64_t bad_op_ids = 0;
};

struct Loss {
  // A sentence for users.
  std::string reason;
  // The kind of row that lacks something, or empty if any may.
  std::string affects;
  Missing missing;
};

// A stretch of one thread's events, or of what belongs to the whole process.
struct EventBatch {
  // Whose spans, values, steps and DAG runs these are.
  ThreadId thread = 0;
  SpanColumns spans;
  std::vector<ValueEvent> values;
  std::vector<StepEvent> steps;
  std::vector<DagRunEvent> dag_runs;

  std::vector<GpuEvent> gpu;
  std::vector<GraphEvent> graphs;
  std::vector<FirstUse> first_uses;
  std::vector<Total> totals;
  std::vector<DagTotal> dag_totals;
  std::vector<Loss> losses;

  // Keeps the memory for the next batch.
  void Clear() {
    spans.Resize(0);
    [](auto&... lists) { (lists.clear(), ...); }(values, steps, dag_runs, gpu, graphs, first_uses,
                                                 totals, dag_totals, losses);
  }
};

}  // namespace ringside::model
