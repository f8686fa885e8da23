#include "daemon/recorder/chunk.h"

#include <algorithm>

namespace ringside::recorder {

void Chunk::AddSpans(int64_t tid, std::span<const model::SpanEvent> spans) {
  const int64_t base_ns = spans.front().start_ns + spans.front().duration_ns;
  const size_t begin = packed_.size();
  packed_.resize(begin + spans.size());
  PackedSpan* next = &packed_[begin];
  uint64_t last_offset_ns = 0;
  for (const model::SpanEvent& span : spans) {
    const auto duration_ns = static_cast<uint64_t>(span.duration_ns);
    const uint64_t offset_ns = static_cast<uint64_t>(span.start_ns) + duration_ns - base_ns;
    if (((offset_ns | duration_ns) >> 32) == 0) [[likely]] {
      next->end_offset_ns = static_cast<uint32_t>(offset_ns);
      next->duration_ns = static_cast<uint32_t>(duration_ns);
      // No real depth has the top bit.
      next->name_and_detached = span.name | (span.depth & PackedSpan::kDetached);
      ++next;
      __builtin_prefetch(reinterpret_cast<char*>(next) + 1024, 1);
      last_offset_ns = std::max(last_offset_ns, offset_ns);
    } else {
      Add(Span{span.start_ns, span.duration_ns, tid, span.name,
               span.depth == model::SpanEvent::kDetached});
    }
  }
  packed_.resize(next - packed_.data());
  runs_.push_back({tid, base_ns, base_ns + static_cast<int64_t>(last_offset_ns),
                   static_cast<uint32_t>(begin), static_cast<uint32_t>(packed_.size())});
  Count(packed_.size() - begin, runs_.back().last_ns);
}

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
