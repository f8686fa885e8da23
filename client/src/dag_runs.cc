// A run gathers its operators' times in private memory, and reaches the ring whole or not at all.
#include <ringside/hooks.h>

#include <algorithm>
#include <cstdlib>
#include <span>

#include "client/src/dag.h"
#include "client/src/writer.h"

namespace ringside::client {
namespace {

// Each field has one writer, so the threads of one operator need no order among themselves. A time
// in ticks is never 0.
struct OpState {
  uint64_t start;
  uint64_t end;
  uint64_t async_end;
  uint32_t tid;
  bool is_explicit;

  bool IsComplete() const { return is_explicit ? Time().IsValid() : start != 0 && end != 0; }

  Interval Time() const {
    if (is_explicit) return {start, end, RINGSIDE_IN_NS};
    // Two processors' counters may differ by a little.
    return {start, std::max(start, async_end != 0 ? async_end : end), RINGSIDE_IN_TICKS};
  }
};

struct RunStart {
  // Wiped in a forked child.
  const Region* region = nullptr;
  DagIds ids;
  uint32_t op_count = 0;
  uint32_t bad_edges = 0;
  bool is_warmup = false;
};

// A run with no region is not to be recorded.
RunStart StartRun(Dag* dag) {
  if (dag == nullptr) return {};
  const bool is_warmup =
      !dag->warmed_up.load(std::memory_order_relaxed) && !dag->warmed_up.exchange(true);
  if (Skips(layout::Origin::kUser)) return {};
  Thread* thread = CurrentThread();
  if (thread == nullptr) {
    CountShortage(layout::Shortage::kNoRoom);
    return {};
  }
  const DagIds ids = dag->Publish(*thread->OwnRegion());
  if (ids.measured == 0) {
    CountLoss(RINGSIDE_REFUSED, "a DAG was too large, or one too many for its process", "dag");
    return {};
  }
  const uint32_t bad_edges =
      dag->unreported_bad_edges != 0 ? dag->unreported_bad_edges.exchange(0) : 0;
  return {thread->OwnRegion(), ids, dag->op_count, bad_edges, is_warmup};
}

// `op_at` gives the DagOpRecord of an index, and is only called for a complete run.
template <typename OpAt>
void FinishRun(const RunStart& run, const Interval& time, bool complete, uint64_t bad_op_ids,
               const OpAt& op_at) {
  if (run.region == nullptr || run.region->Generation() == 0) return;
  Writer writer;
  if (!writer) return;
  if (writer->OwnRegion() != run.region) {
    CountShortage(layout::Shortage::kNoRoom);
    return;
  }
  const bool incomplete = !run.is_warmup && !(complete && time.IsValid());
  bad_op_ids += run.bad_edges;
  if (run.is_warmup || incomplete || bad_op_ids > 0) {
    writer.CountUnringed(run.ids.unmeasured, run.is_warmup ? 1 : 0, incomplete ? 1 : 0, bad_op_ids);
  }
  uint32_t id = run.ids.measured;
  if (run.is_warmup || incomplete || !writer.Count(id, time.Ticks(), 0, time.Ns())) return;

  const size_t words = (sizeof(layout::DagRunRecord) + run.op_count * sizeof(layout::DagOpRecord)) /
                       sizeof(uint64_t);
  auto* record = reinterpret_cast<layout::DagRunRecord*>(writer->Reserve(words));
  if (record == nullptr) {
    writer->CountUnringed();
    return;
  }
  *record = {
      {id, 0, time.Flags(), layout::EventType::kDagRun}, time.start, time.Duration(), run.op_count};
  auto* ops = reinterpret_cast<layout::DagOpRecord*>(record + 1);
  for (uint32_t index = 0; index < run.op_count; ++index) ops[index] = op_at(index);
  writer->Commit(words);
}

layout::DagOpRecord OpRecord(const Interval& time, uint32_t tid) {
  return {time.start, time.Duration(), tid, time.Flags()};
}

// Its OpStates follow it.
struct Run {
  std::span<OpState> Ops() { return {reinterpret_cast<OpState*>(this + 1), start.op_count}; }

  RunStart start;
  uint64_t start_ticks;
  std::atomic<uint64_t> bad_op_ids;
};

Run* RunOf(ringside_dag_run* run) { return reinterpret_cast<Run*>(run); }

OpState* FindOp(ringside_dag_run* handle, int op) {
  Run* run = RunOf(handle);
  if (run == nullptr) return nullptr;
  if (static_cast<uint32_t>(op) < run->start.op_count) return &run->Ops()[op];
  ++run->bad_op_ids;
  return nullptr;
}

// A run that was timed wholly elsewhere lasts from its first start to its last end.
Interval RunTime(Run& run, uint64_t end_ticks) {
  const auto ops = run.Ops();
  if (ops.empty() || !std::ranges::all_of(ops, &OpState::is_explicit)) {
    return {run.start_ticks, std::max(run.start_ticks, end_ticks), RINGSIDE_IN_TICKS};
  }
  int64_t start_ns = INT64_MAX;
  int64_t end_ns = INT64_MIN;
  for (const OpState& op : ops) {
    start_ns = std::min(start_ns, static_cast<int64_t>(op.start));
    end_ns = std::max(end_ns, static_cast<int64_t>(op.end));
  }
  return {static_cast<uint64_t>(start_ns), static_cast<uint64_t>(end_ns), RINGSIDE_IN_NS};
}

}  // namespace

extern "C" {

RINGSIDE_API ringside_dag_run* ringside_dag_run_begin(ringside_dag* dag) {
  const RunStart start = StartRun(dag);
  if (start.region == nullptr) return nullptr;
  const KeepErrno keep;
  auto* run = static_cast<Run*>(std::calloc(1, sizeof(Run) + start.op_count * sizeof(OpState)));
  if (run == nullptr) {
    CountShortage(layout::Shortage::kNoRoom);
    return nullptr;
  }
  run->start = start;
  run->start_ticks = Global().clock.Ticks();
  return reinterpret_cast<ringside_dag_run*>(run);
}

RINGSIDE_API void ringside_dag_op_start(ringside_dag_run* run, int op) {
  OpState* state = FindOp(run, op);
  // A run that a child inherited must not make it a producer.
  if (state == nullptr || RunOf(run)->start.region->Generation() == 0) return;
  const Thread* thread = CurrentThread();
  state->tid = thread != nullptr ? thread->Tid() : 0;
  if (!state->is_explicit) state->start = Global().clock.Ticks();
}

RINGSIDE_API void ringside_dag_op_end(ringside_dag_run* run, int op) {
  OpState* state = FindOp(run, op);
  if (state != nullptr && !state->is_explicit) state->end = Global().clock.Ticks();
}

RINGSIDE_API void ringside_dag_op_async_end(ringside_dag_run* run, int op) {
  if (OpState* state = FindOp(run, op)) state->async_end = Global().clock.Ticks();
}

RINGSIDE_API void ringside_dag_op_record(ringside_dag_run* run, int op, int64_t start_ns,
                                         int64_t end_ns) {
  if (OpState* state = FindOp(run, op)) {
    *state = {static_cast<uint64_t>(start_ns), static_cast<uint64_t>(end_ns), 0, 0, true};
  }
}

RINGSIDE_API void ringside_dag_run_end(ringside_dag_run* run) {
  if (run == nullptr) return;
  const uint64_t end_ticks = Global().clock.Ticks();
  Run& ended = *RunOf(run);
  const auto ops = ended.Ops();
  FinishRun(ended.start, RunTime(ended, end_ticks), std::ranges::all_of(ops, &OpState::IsComplete),
            ended.bad_op_ids,
            [&](uint32_t index) { return OpRecord(ops[index].Time(), ops[index].tid); });
  const KeepErrno keep;
  std::free(run);
}

RINGSIDE_API void ringside_dag_record_run(ringside_dag* dag, uint64_t start, uint64_t end,
                                          const ringside_op_times* ops, size_t count,
                                          ringside_unit unit) {
  const RunStart run = StartRun(dag);
  const auto time_of = [&](const ringside_op_times& op) {
    return Interval{op.start, op.end, unit};
  };
  const bool complete = count == run.op_count && std::all_of(ops, ops + count, [&](const auto& op) {
                          return time_of(op).IsValid();
                        });
  FinishRun(run, {start, end, unit}, complete, 0,
            [&](uint32_t index) { return OpRecord(time_of(ops[index]), ops[index].tid); });
}

}  // extern "C"

}  // namespace ringside::client
