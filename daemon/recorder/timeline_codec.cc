#include "daemon/recorder/timeline_codec.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <cmath>

#include "ringside/v1/timeline.pb.h"

namespace ringside::recorder {
namespace {

using Stored = v1::StoredTimeline;

// Steps between times wrap round rather than overflow.
int64_t WrappingAdd(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) + static_cast<uint64_t>(b));
}
int64_t WrappingSubtract(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) - static_cast<uint64_t>(b));
}

class Encoder {
 public:
  Encoder(const Timeline& timeline, int64_t since_ns)
      : timeline_(timeline), since_ns_(since_ns), stored_names_(timeline.names.size(), kUnused) {}

  std::string Encode() {
    out_.set_key(timeline_.key);
    out_.set_process_id(timeline_.process.id);
    out_.set_pid(timeline_.process.pid);
    out_.set_program(timeline_.process.program);

    size_t events = 0;
    Span previous;
    std::map<int64_t, std::string> thread_names;
    for (const auto& chunk : timeline_.chunks) {
      events += chunk->events();
      if (chunk->last_ns() < since_ns_) continue;
      chunk->ForEachSpan(since_ns_, nullptr,
                         [&](const Span& span) { AddSpan(span, previous, *out_.mutable_spans()); });
      AddAllButSpans(*chunk);
      for (const auto& [tid, name] : chunk->thread_names()) thread_names[tid] = name;
    }
    const bool cut = events > kept_ + out_.spans().names_size();
    out_.set_forgotten_until_ns(
        std::max(timeline_.forgotten_until_ns, cut ? since_ns_ : kBeforeAll));
    for (const auto& [tid, name] : thread_names) AddThread({.tid = tid, .name = name});
    for (const model::Thread& thread : timeline_.busy_threads) AddThread(thread);
    AddSlowest();
    return out_.SerializeAsString();
  }

 private:
  static constexpr uint32_t kUnused = UINT32_MAX;

  uint32_t NameIndex(model::NameId id) {
    if (stored_names_[id] == kUnused) {
      stored_names_[id] = out_.names_size();
      const model::Name& name = timeline_.names[id];
      Stored::Name& stored = *out_.add_names();
      stored.set_kind(static_cast<uint32_t>(name.kind));
      stored.set_origin(static_cast<uint32_t>(name.origin));
      stored.set_text(name.text);
    }
    return stored_names_[id];
  }

  uint32_t DagIndex(model::DagId id) {
    const auto [entry, added] = stored_dags_.try_emplace(id, out_.dags_size());
    if (added) {
      const model::Dag& dag = *timeline_.dags[id];
      Stored::Dag& stored = *out_.add_dags();
      stored.set_name(dag.name);
      for (const model::Dag::Op& op : dag.ops) {
        stored.add_types(op.type);
        stored.add_engines(op.engine);
      }
    }
    return entry->second;
  }

  void AddSpan(const Span& span, Span& previous, Stored::Spans& columns) {
    columns.add_end_steps_ns(WrappingSubtract(span.end_ns(), previous.end_ns()));
    columns.add_durations_ns(span.duration_ns);
    columns.add_tid_steps(WrappingSubtract(span.tid, previous.tid));
    columns.add_names(2 * NameIndex(span.name) + (span.detached ? 1 : 0));
    previous = span;
  }

  bool Keeps(int64_t end_ns, size_t events = 1) {
    if (end_ns >= since_ns_) kept_ += events;
    return end_ns >= since_ns_;
  }

  void AddAllButSpans(const Chunk& chunk) {
    for (const model::ValueEvent& value : chunk.values()) {
      if (!Keeps(value.time_ns)) continue;
      Stored::Value& stored = *out_.add_values();
      stored.set_time_ns(value.time_ns);
      stored.set_value(value.value);
      stored.set_name(NameIndex(value.name));
    }
    for (const model::StepEvent& step : chunk.steps()) {
      if (!Keeps(step.start_ns + step.duration_ns)) continue;
      Stored::Step& stored = *out_.add_steps();
      stored.set_start_ns(step.start_ns);
      stored.set_duration_ns(step.duration_ns);
      stored.set_number(step.number);
      stored.set_sampled(step.sampled);
      stored.set_unusual(step.unusual);
    }
    for (const model::GpuEvent& work : chunk.gpu()) {
      if (Keeps(work.start_ns + work.duration_ns)) AddGpuWork(work);
    }
    for (const model::DagRunEvent& run : chunk.dag_runs()) {
      if (!Keeps(run.start_ns + run.duration_ns, 1 + run.ops.size())) continue;
      Stored::DagRun& stored = *out_.add_dag_runs();
      stored.set_dag(DagIndex(run.dag));
      stored.set_start_ns(run.start_ns);
      stored.set_duration_ns(run.duration_ns);
      for (const model::DagRunEvent::Op& op : run.ops) {
        stored.add_op_starts_ns(WrappingSubtract(op.start_ns, run.start_ns));
        stored.add_op_durations_ns(op.duration_ns);
      }
    }
  }

  void AddGpuWork(const model::GpuEvent& work) {
    Stored::GpuWork& stored = *out_.add_gpu();
    stored.set_start_ns(work.start_ns);
    stored.set_duration_ns(work.duration_ns);
    stored.set_launch_ns(work.launch_ns);
    stored.set_launch_tid(work.launch_tid);
    stored.set_correlation_id(work.correlation_id);
    stored.set_bytes(work.bytes);
    stored.set_name(NameIndex(work.name));
    stored.set_device(work.device);
    stored.set_stream(work.stream);
    stored.mutable_shape()->Add(work.grid.begin(), work.grid.end());
    stored.mutable_shape()->Add(work.block.begin(), work.block.end());
  }

  void AddThread(const model::Thread& thread) {
    Stored::Thread& stored = *out_.add_threads();
    stored.set_tid(thread.tid);
    stored.set_name(thread.name);
    for (const model::OpenSpan& span : thread.open_spans) {
      stored.add_open_names(NameIndex(span.name));
      stored.add_open_starts_ns(span.start_ns);
    }
  }

  void AddSlowest() {
    Span previous;
    for (const Instance& instance : timeline_.slowest) {
      if (instance.children != nullptr) {
        Stored::Children& stored = *out_.add_children();
        stored.set_instance(out_.slowest().names_size());
        stored.set_omitted(instance.children->omitted);
        stored.set_complete(instance.children->complete);
        Span sibling;
        for (const Span& child : instance.children->spans) {
          AddSpan(child, sibling, *stored.mutable_spans());
        }
      }
      AddSpan(instance.span, previous, *out_.mutable_slowest());
    }
  }

  const Timeline& timeline_;
  const int64_t since_ns_;
  Stored out_;
  std::vector<uint32_t> stored_names_;
  absl::flat_hash_map<model::DagId, uint32_t> stored_dags_;
  // Events other than spans that were encoded.
  size_t kept_ = 0;
};

// Each step returns false if the message breaks a rule of the model.
class Decoder {
 public:
  explicit Decoder(const Stored& in) : in_(in) {}

  bool Decode(Timeline& timeline) {
    timeline.key = in_.key();
    timeline.process = {.id = in_.process_id(), .pid = in_.pid(), .program = in_.program()};
    timeline.forgotten_until_ns = in_.forgotten_until_ns();
    const auto chunk = std::make_shared<Chunk>();
    timeline.chunks.push_back(chunk);
    return ReadNames(timeline) && ReadThreads(timeline, *chunk) && ReadEvents(*chunk) &&
           ReadDags(timeline, *chunk) && ReadSlowest(timeline);
  }

 private:
  // Far enough from the ends of the range that differences of times cannot overflow.
  static bool IsInterval(int64_t start_ns, int64_t duration_ns) {
    constexpr int64_t kLimit = int64_t{1} << 62;
    return start_ns > -kLimit && start_ns < kLimit && duration_ns >= 0 &&
           duration_ns < kLimit - start_ns;
  }
  bool IsName(uint32_t name) const { return name < static_cast<uint32_t>(in_.names_size()); }

  bool ReadNames(Timeline& timeline) const {
    std::vector<model::Name> names;
    for (const Stored::Name& name : in_.names()) {
      if (name.kind() > static_cast<uint32_t>(model::NameKind::kGraph) ||
          name.origin() > static_cast<uint32_t>(model::Origin::kCuda)) {
        return false;
      }
      names.push_back({static_cast<model::NameKind>(name.kind()),
                       static_cast<model::Origin>(name.origin()), name.text()});
    }
    timeline.names.Append(std::move(names));
    return true;
  }

  bool ReadThreads(Timeline& timeline, Chunk& chunk) const {
    for (const Stored::Thread& stored : in_.threads()) {
      chunk.NameThread(stored.tid(), stored.name());
      if (stored.open_names_size() != stored.open_starts_ns_size()) return false;
      model::Thread thread{.tid = stored.tid(), .name = stored.name()};
      for (int i = 0; i < stored.open_names_size(); ++i) {
        if (!IsName(stored.open_names(i)) || !IsInterval(stored.open_starts_ns(i), 0)) return false;
        thread.open_spans.push_back({stored.open_names(i), stored.open_starts_ns(i)});
      }
      if (!thread.open_spans.empty()) timeline.busy_threads.push_back(std::move(thread));
    }
    return true;
  }

  template <typename Take>
  bool ReadSpans(const Stored::Spans& columns, Take take) const {
    const int count = columns.names_size();
    if (columns.end_steps_ns_size() != count || columns.durations_ns_size() != count ||
        columns.tid_steps_size() != count) {
      return false;
    }
    Span span;
    for (int i = 0; i < count; ++i) {
      const int64_t end_ns = WrappingAdd(span.end_ns(), columns.end_steps_ns(i));
      span.duration_ns = static_cast<int64_t>(columns.durations_ns(i));
      span.start_ns = WrappingSubtract(end_ns, span.duration_ns);
      span.tid = WrappingAdd(span.tid, columns.tid_steps(i));
      span.name = columns.names(i) / 2;
      span.detached = columns.names(i) % 2 != 0;
      if (!IsName(span.name) || !IsInterval(span.start_ns, span.duration_ns)) return false;
      take(span);
    }
    return true;
  }

  bool ReadEvents(Chunk& chunk) const {
    for (const Stored::Value& value : in_.values()) {
      if (!IsName(value.name()) || !IsInterval(value.time_ns(), 0) ||
          !std::isfinite(value.value())) {
        return false;
      }
      chunk.Add(model::ValueEvent{value.time_ns(), value.value(), value.name()});
    }
    for (const Stored::Step& step : in_.steps()) {
      if (!IsInterval(step.start_ns(), step.duration_ns())) return false;
      chunk.Add(model::StepEvent{step.start_ns(), step.duration_ns(), step.number(), step.sampled(),
                                 step.unusual()});
    }
    for (const Stored::GpuWork& work : in_.gpu()) {
      if (!IsName(work.name()) || !IsInterval(work.start_ns(), work.duration_ns()) ||
          !IsInterval(work.launch_ns(), 0) || work.shape_size() != 6) {
        return false;
      }
      chunk.Add(model::GpuEvent{work.start_ns(),
                                work.duration_ns(),
                                work.launch_ns(),
                                work.launch_tid(),
                                work.correlation_id(),
                                work.bytes(),
                                work.name(),
                                work.device(),
                                work.stream(),
                                {work.shape(0), work.shape(1), work.shape(2)},
                                {work.shape(3), work.shape(4), work.shape(5)}});
    }
    return ReadSpans(in_.spans(), [&](const Span& span) { chunk.Add(span); });
  }

  bool ReadDags(Timeline& timeline, Chunk& chunk) const {
    for (const Stored::Dag& stored : in_.dags()) {
      if (stored.types_size() != stored.engines_size()) return false;
      model::Dag dag{.name = stored.name()};
      for (int i = 0; i < stored.types_size(); ++i) {
        dag.ops.push_back({stored.types(i), stored.engines(i)});
      }
      timeline.dags.push_back(std::make_shared<const model::Dag>(std::move(dag)));
    }
    for (const Stored::DagRun& stored : in_.dag_runs()) {
      const int count = stored.op_starts_ns_size();
      if (stored.dag() >= timeline.dags.size() || stored.op_durations_ns_size() != count ||
          timeline.dags[stored.dag()]->ops.size() != static_cast<size_t>(count) ||
          !IsInterval(stored.start_ns(), stored.duration_ns())) {
        return false;
      }
      model::DagRunEvent run{stored.dag(), stored.start_ns(), stored.duration_ns()};
      for (int i = 0; i < count; ++i) {
        run.ops.push_back(
            {WrappingAdd(run.start_ns, stored.op_starts_ns(i)), stored.op_durations_ns(i)});
        if (!IsInterval(run.ops.back().start_ns, run.ops.back().duration_ns)) return false;
      }
      chunk.Add(run);
    }
    return true;
  }

  bool ReadSlowest(Timeline& timeline) const {
    if (!ReadSpans(in_.slowest(), [&](const Span& span) { timeline.slowest.push_back({span}); })) {
      return false;
    }
    for (const Stored::Children& stored : in_.children()) {
      Children children{.omitted = stored.omitted(), .complete = stored.complete()};
      if (stored.instance() >= timeline.slowest.size() ||
          !ReadSpans(stored.spans(), [&](const Span& span) { children.spans.push_back(span); })) {
        return false;
      }
      timeline.slowest[stored.instance()].children =
          std::make_shared<const Children>(std::move(children));
    }
    return true;
  }

  const Stored& in_;
};

}  // namespace

std::string EncodeTimeline(const Timeline& timeline, int64_t since_ns) {
  return Encoder(timeline, since_ns).Encode();
}

std::optional<Timeline> DecodeTimeline(const std::string& content, const model::Scope& scope) {
  Stored stored;
  Timeline timeline;
  if (!stored.ParseFromString(content) || !Decoder(stored).Decode(timeline)) return std::nullopt;
  timeline.process.scope = scope;
  return timeline;
}

}  // namespace ringside::recorder
