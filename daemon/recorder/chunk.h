// A stretch of one process's events: the unit that the recorder keeps, shares and forgets.
#pragma once

#include <cstdint>
#include <limits>
#include <map>
#include <string>
#include <vector>

#include "daemon/model/events.h"

namespace ringside::recorder {

inline constexpr int64_t kBeforeAll = std::numeric_limits<int64_t>::min();

struct Span {
  int64_t start_ns = 0;
  int64_t duration_ns = 0;
  int64_t tid = 0;
  model::NameId name = 0;
  // It need not nest with the other spans of its thread.
  bool detached = false;

  int64_t end_ns() const { return start_ns + duration_ns; }
};

class Chunk {
 public:
  // 96 KiB of spans, which malloc recycles rather than maps afresh.
  static constexpr size_t kFullEvents = 8192;

  // Spares a busy process the growing.
  void Reserve();

  // Adds `count` of the spans, from `first` on.
  void AddSpans(int64_t tid, const model::SpanColumns& spans, size_t first, size_t count);
  void Add(const Span& span);
  void Add(const model::ValueEvent& value);
  void Add(const model::StepEvent& step);
  void Add(const model::GpuEvent& work);
  void Add(const model::DagRunEvent& run);
  void NameThread(int64_t tid, const std::string& name);

  // Visits the spans that end at or after `since_ns`, of one thread if `tid` is given. Returns how
  // many it looked at.
  template <typename Visit>
  size_t ForEachSpan(int64_t since_ns, const int64_t* tid, Visit visit) const;

  const std::vector<model::ValueEvent>& values() const { return values_; }
  const std::vector<model::StepEvent>& steps() const { return steps_; }
  const std::vector<model::GpuEvent>& gpu() const { return gpu_; }
  const std::vector<model::DagRunEvent>& dag_runs() const { return dag_runs_; }
  const std::map<int64_t, std::string>& thread_names() const { return thread_names_; }

  size_t events() const { return events_; }
  size_t bytes() const;
  // When the latest event ended.
  int64_t last_ns() const { return last_ns_; }

 private:
  static constexpr uint32_t kDetachedBit = uint32_t{1} << 31;

  // The packed spans from `begin` to `end`, which one thread recorded.
  struct Run {
    int64_t tid;
    int64_t base_ns;
    int64_t last_ns;
    uint32_t begin;
    uint32_t end;
  };

  void ResizePacked(size_t count);
  void Count(size_t events, int64_t end_ns);

  // Packed spans are half the size of events, since the time to keep a span is the time to write it
  // to cold memory.
  model::Column<uint32_t> end_offsets_ns_;
  model::Column<uint32_t> durations_ns_;
  model::Column<uint32_t> names_and_detached_;
  std::vector<Run> runs_;
  // Those that cannot be packed.
  std::vector<Span> wide_;
  std::vector<model::ValueEvent> values_;
  std::vector<model::StepEvent> steps_;
  std::vector<model::GpuEvent> gpu_;
  std::vector<model::DagRunEvent> dag_runs_;
  std::map<int64_t, std::string> thread_names_;
  size_t events_ = 0;
  size_t indirect_bytes_ = 0;
  int64_t last_ns_ = kBeforeAll;
};

template <typename Visit>
size_t Chunk::ForEachSpan(int64_t since_ns, const int64_t* tid, Visit visit) const {
  size_t work = runs_.size() + wide_.size();
  for (const Run& run : runs_) {
    if (run.last_ns < since_ns || (tid != nullptr && run.tid != *tid)) continue;
    work += run.end - run.begin;
    for (uint32_t i = run.begin; i < run.end; ++i) {
      const int64_t end_ns = run.base_ns + end_offsets_ns_[i];
      if (end_ns < since_ns) continue;
      visit(Span{end_ns - durations_ns_[i], durations_ns_[i], run.tid,
                 names_and_detached_[i] & ~kDetachedBit,
                 (names_and_detached_[i] & kDetachedBit) != 0});
    }
  }
  for (const Span& span : wide_) {
    if (span.end_ns() >= since_ns && (tid == nullptr || span.tid == *tid)) visit(span);
  }
  return work;
}

}  // namespace ringside::recorder
