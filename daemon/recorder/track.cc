#include "daemon/recorder/track.h"

#include <absl/random/random.h>
#include <absl/strings/str_cat.h>

#include <algorithm>

namespace ringside::recorder {
namespace {

// A quiet process's chunks close in time to be forgotten.
constexpr std::chrono::seconds kChunkTime{5};

bool SameOpenSpans(const model::Thread& a, const model::Thread& b) {
  return a.tid == b.tid &&
         std::ranges::equal(a.open_spans, b.open_spans, {}, &model::OpenSpan::start_ns,
                            &model::OpenSpan::start_ns);
}

}  // namespace

Track::Track(const model::Source& source) {
  absl::BitGen random;
  head_.key = absl::StrCat(source.process.id, "/", absl::Hex(absl::Uniform<uint32_t>(random)));
  head_.process = source.process;
}

bool Track::Add(const model::Source& source, const model::EventBatch& batch,
                Clock::time_point now) {
  const size_t events = batch.spans.size() + batch.values.size() + batch.steps.size() +
                        batch.dag_runs.size() + batch.gpu.size();
  if (events == 0) return false;
  head_.process.scope.rank = source.process.scope.rank;
  LearnNames(source);

  if (!batch.spans.empty()) AddSpans(source.threads[batch.thread], batch.spans, now);
  for (const model::ValueEvent& value : batch.values) OpenChunk(now).Add(value);
  for (const model::DagRunEvent& run : batch.dag_runs) OpenChunk(now).Add(run);
  for (const model::StepEvent& step : batch.steps) {
    OpenChunk(now).Add(step);
    if (step_name_ && !step.unusual && slowest_.Admits(*step_name_, step.duration_ns)) {
      slowest_.Offer(
          {step.start_ns, step.duration_ns, source.threads[batch.thread].tid, *step_name_}, true);
    }
  }
  for (const model::GpuEvent& work : batch.gpu) {
    OpenChunk(now).Add(work);
    if (slowest_.Admits(work.name, work.duration_ns)) {
      slowest_.Offer({work.start_ns, work.duration_ns, work.launch_tid, work.name, true}, false);
    }
  }
  slowest_.AdoptChildren(chunks_, head_.forgotten_until_ns, events);
  while (opened_.size() > 1 && now - opened_.front() > kKeep + kChunkTime) ForgetOldest();
  return true;
}

void Track::AddSpans(const model::Thread& thread, const model::SpanColumns& spans,
                     Clock::time_point now) {
  slowest_.OfferAll(thread.tid, spans);
  for (size_t first = 0; first < spans.size();) {
    Chunk& chunk = OpenChunk(now);
    const size_t count = std::min(spans.size() - first, Chunk::kFullEvents - chunk.events());
    chunk.NameThread(thread.tid, thread.name);
    chunk.AddSpans(thread.tid, spans, first, count);
    first += count;
  }
}

void Track::LearnNames(const model::Source& source) {
  for (size_t id = head_.dags.size(); id < source.dags.size(); ++id) {
    head_.dags.push_back(std::make_shared<const model::Dag>(source.dags[id]));
    name_bytes_ += source.dags[id].ops.size() * sizeof(model::Dag::Op);
  }
  if (head_.names.size() == source.names.size()) return;
  std::vector<model::Name> names;
  names.reserve(source.names.size() - head_.names.size());
  for (auto id = static_cast<model::NameId>(head_.names.size()); id < source.names.size(); ++id) {
    const model::Name& name = source.names[id];
    if (name.kind == model::NameKind::kStep && !step_name_) step_name_ = id;
    const bool shown = name.kind != model::NameKind::kUsage && name.kind != model::NameKind::kGraph;
    names.push_back({name.kind, name.origin, shown ? name.text : ""});
    name_bytes_ += sizeof(model::Name) + names.back().text.size();
  }
  head_.names.Append(std::move(names));
  slowest_.SetNameCount(source.names.size());
}

bool Track::Describe(const model::Source& source) {
  LearnNames(source);
  head_.process.scope = source.process.scope;
  head_.process.program = source.process.program;
  head_.process.state = source.process.state;
  head_.process.ended_ns = source.process.ended_ns;

  size_t busy = 0;
  bool changed = false;
  for (const model::Thread& thread : source.threads) {
    if (thread.open_spans.empty()) continue;
    if (busy == head_.busy_threads.size()) head_.busy_threads.emplace_back();
    if (model::Thread& known = head_.busy_threads[busy++]; !SameOpenSpans(known, thread)) {
      known = thread;
      changed = true;
    }
  }
  changed |= busy != head_.busy_threads.size();
  head_.busy_threads.resize(busy);
  return changed;
}

Chunk& Track::OpenChunk(Clock::time_point now) {
  const bool full = open_ != nullptr && open_->events() >= Chunk::kFullEvents;
  if (open_ != nullptr && !full && now - opened_.back() < kChunkTime) return *open_;
  const bool mostly_spans = full && open_->gpu().empty() && open_->dag_runs().empty() &&
                            open_->values().size() < Chunk::kFullEvents / 2;
  Seal();
  open_ = chunks_.emplace_back(std::make_shared<Chunk>()).get();
  opened_.push_back(now);
  if (mostly_spans) open_->Reserve();
  return *open_;
}

void Track::Seal() {
  if (open_ != nullptr) sealed_bytes_ += open_->bytes();
  open_ = nullptr;
}

void Track::ForgetOldest() {
  if (chunks_.front().get() == open_) Seal();
  sealed_bytes_ -= chunks_.front()->bytes();
  head_.forgotten_until_ns = std::max(head_.forgotten_until_ns, chunks_.front()->last_ns());
  chunks_.pop_front();
  opened_.pop_front();
  ++forgotten_chunks_;
}

void Track::End(Clock::time_point now) {
  ended_ = now;
  slowest_ = {};
}

Timeline Track::Read(uint64_t& next) {
  Seal();
  Timeline timeline = head_;
  const uint64_t seen = next > forgotten_chunks_ ? next - forgotten_chunks_ : 0;
  if (next >= forgotten_chunks_) timeline.forgotten_until_ns = kBeforeAll;
  timeline.chunks.assign(chunks_.begin() + static_cast<ptrdiff_t>(seen), chunks_.end());
  next = forgotten_chunks_ + chunks_.size();
  return timeline;
}

Timeline Track::ReadNewest(size_t events) {
  size_t older = chunks_.size();
  for (size_t taken = 0; older > 0 && taken < events;) taken += chunks_[--older]->events();
  uint64_t next = forgotten_chunks_ + older;
  Timeline timeline = Read(next);
  timeline.forgotten_until_ns = head_.forgotten_until_ns;
  for (size_t i = 0; i < older; ++i) {
    timeline.forgotten_until_ns = std::max(timeline.forgotten_until_ns, chunks_[i]->last_ns());
  }
  return timeline;
}

Timeline Track::ReadSlowest() const {
  return {.key = head_.key,
          .process = head_.process,
          .names = head_.names,
          .slowest = slowest_.Instances()};
}

size_t Track::bytes() const {
  // A live process needs its names, and ingest limits those. An ended one is worth no more room.
  const size_t own = ended_ ? sizeof(Track) + name_bytes_ : 0;
  return sealed_bytes_ + (open_ != nullptr ? open_->bytes() : 0) + own;
}

}  // namespace ringside::recorder
