#include "daemon/recorder/chunk.h"

#include <algorithm>

namespace ringside::recorder {

void Chunk::Add(const Span& span) {
  wide_.push_back(span);
  Count(1, span.end_ns());
}

void Chunk::Add(const model::ValueEvent& value) {
  values_.push_back(value);
  Count(1, value.time_ns);
}

void Chunk::Add(const model::StepEvent& step) {
  steps_.push_back(step);
  Count(1, step.start_ns + step.duration_ns);
}

void Chunk::Add(const model::GpuEvent& work) {
  gpu_.push_back(work);
  Count(1, work.start_ns + work.duration_ns);
}

void Chunk::Add(const model::DagRunEvent& run) {
  dag_runs_.push_back(run);
  indirect_bytes_ += run.ops.size() * sizeof(model::DagRunEvent::Op);
  Count(1 + run.ops.size(), run.start_ns + run.duration_ns);
}

void Chunk::NameThread(int64_t tid, const std::string& name) {
  constexpr size_t kMapNodeBytes = 80;
  if (thread_names_.insert_or_assign(tid, name).second) {
    indirect_bytes_ += kMapNodeBytes + name.size();
  }
}

size_t Chunk::bytes() const {
  return [](const auto&... lists) { return ((lists.capacity() * sizeof(lists[0])) + ...); }(
             packed_, runs_, wide_, values_, steps_, gpu_, dag_runs_) +
         indirect_bytes_ + sizeof(Chunk);
}

void Chunk::Count(size_t events, int64_t end_ns) {
  events_ += events;
  last_ns_ = std::max(last_ns_, end_ns);
}

}  // namespace ringside::recorder
