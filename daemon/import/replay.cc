#include "daemon/import/replay.h"

#include <algorithm>
#include <span>
#include <utility>

#include "daemon/model/kinds.h"
#include "daemon/recorder/recorder.h"
#include "daemon/stats/source_stats.h"

namespace ringside::importer {
namespace {

// A pass takes at most about this many events of each list, since reducers keep little history.
constexpr size_t kPassEvents = 4096;
constexpr uint32_t kNoParent = UINT32_MAX;

// When a live process would have recorded it.
int64_t ArrivalOf(const model::SpanEvent& span) { return span.end_ns(); }
int64_t ArrivalOf(const model::StepEvent& step) { return step.start_ns + step.duration_ns; }
int64_t ArrivalOf(const model::ValueEvent& value) { return value.time_ns; }
int64_t ArrivalOf(const model::GpuEvent& work) {
  const int64_t end_ns = work.start_ns + work.duration_ns;
  return work.launch_tid == 0 ? end_ns : std::max(end_ns, work.launch_ns);
}

// Calls `visit` with each event's start, which it may change, and duration.
template <typename Process, typename Visit>
void ForEachTime(Process& process, Visit visit) {
  for (auto& thread : process.spans) {
    for (auto& span : thread) visit(span.start_ns, span.duration_ns);
  }
  for (auto& step : process.rest.steps) visit(step.start_ns, step.duration_ns);
  for (auto& value : process.rest.values) visit(value.time_ns, 0);
  for (auto& graph : process.rest.graphs) visit(graph.time_ns, 0);
  for (auto& use : process.rest.first_uses) visit(use.time_ns, 0);
  for (auto& work : process.rest.gpu) {
    visit(work.start_ns, work.duration_ns);
    if (work.launch_tid != 0) visit(work.launch_ns, 0);
  }
}

// The events of one list that are yet to come.
template <typename Event>
class Queue {
 public:
  explicit Queue(std::vector<Event>& events) : left_(events) {
    if (!std::ranges::is_sorted(events, {}, kArrival))
      std::ranges::stable_sort(events, {}, kArrival);
  }

  void LimitPass(int64_t& until_ns) const {
    if (left_.size() > kPassEvents) until_ns = std::min(until_ns, ArrivalOf(left_[kPassEvents]));
  }

  std::span<const Event> TakeUpTo(int64_t until_ns) {
    const auto end = std::ranges::upper_bound(left_, until_ns, {}, kArrival);
    return {std::exchange(left_, {end, left_.end()}).begin(), end};
  }

  size_t size() const { return left_.size(); }

 private:
  static constexpr auto kArrival = [](const Event& event) { return ArrivalOf(event); };

  std::span<const Event> left_;
};

// For spans in the order of their ends. A detached one points to the next that is not.
std::vector<uint32_t> ParentsOf(const std::vector<model::SpanEvent>& spans) {
  std::vector<uint32_t> parents(spans.size());
  std::vector<uint32_t> stack;
  for (auto i = static_cast<uint32_t>(spans.size()); i-- > 0;) {
    const bool detached = spans[i].depth == model::SpanEvent::kDetached;
    if (!detached) stack.resize(spans[i].depth);
    parents[i] = stack.empty() ? kNoParent : stack.back();
    if (!detached) stack.push_back(i);
  }
  return parents;
}

class Replayer {
 public:
  explicit Replayer(FileProcess& process)
      : process_(process),
        source_(process.source),
        stats_(source_),
        recording_(recorder_.Open(source_)),
        steps_(process.rest.steps),
        values_(process.rest.values),
        gpu_(process.rest.gpu) {
    for (auto& spans : process.spans) {
      spans_.emplace_back(spans);
      parents_.push_back(ParentsOf(spans));
    }
  }

  model::Update Run(int64_t end_ns) {
    for (int64_t until_ns = 0; until_ns != INT64_MAX;) {
      until_ns = INT64_MAX;
      for (const auto& queue : spans_) queue.LimitPass(until_ns);
      steps_.LimitPass(until_ns);
      values_.LimitPass(until_ns);
      gpu_.LimitPass(until_ns);
      Pass(until_ns);
    }
    model::EventBatch& rest = process_.rest;
    AddTotals(rest.totals);
    rest.steps.clear();
    rest.values.clear();
    rest.gpu.clear();
    stats_.Add(rest);
    model::Draft draft = stats_.Finish(end_ns);
    recording_->Finish(draft);
    return std::move(draft).Complete();
  }

 private:
  void Pass(int64_t until_ns) {
    for (model::ThreadId thread = 0; thread < spans_.size(); ++thread) {
      batch_.thread = thread;
      batch_.spans.Assign(spans_[thread].TakeUpTo(until_ns));
      if (!batch_.spans.empty()) Deliver();
      ListOpenSpans(thread, until_ns);
    }
    batch_.thread = main_thread_;
    std::ranges::copy(steps_.TakeUpTo(until_ns), std::back_inserter(batch_.steps));
    std::ranges::copy(values_.TakeUpTo(until_ns), std::back_inserter(batch_.values));
    std::ranges::copy(gpu_.TakeUpTo(until_ns), std::back_inserter(batch_.gpu));
    Deliver();
    if (until_ns != INT64_MAX) stats_.EndPass(until_ns + 1);
  }

  void Deliver() {
    stats_.Add(batch_);
    recording_->Add(batch_);
    batch_.Clear();
  }

  // The next span to end and those round it, as far as they have begun.
  void ListOpenSpans(model::ThreadId thread, int64_t now_ns) {
    const std::vector<model::SpanEvent>& spans = process_.spans[thread];
    std::vector<model::OpenSpan>& open = source_.threads[thread].open_spans;
    open.clear();
    for (size_t i = spans.size() - spans_[thread].size(); i < spans.size();
         i = parents_[thread][i]) {
      if (spans[i].depth != model::SpanEvent::kDetached && spans[i].start_ns <= now_ns) {
        open.push_back({spans[i].name, spans[i].start_ns});
      }
    }
    std::ranges::reverse(open);
  }

  // What the ledgers of a live process would have counted.
  void AddTotals(std::vector<model::Total>& totals) const {
    std::vector<model::Total> by_name(source_.names.size());
    const auto add = [&](model::NameId name, double amount) -> model::Total& {
      model::Total& total = by_name[name];
      total.name = name;
      ++total.count;
      total.sum.Add(amount);
      return total;
    };
    for (size_t thread = 0; thread < spans_.size(); ++thread) {
      const std::vector<model::SpanEvent>& spans = process_.spans[thread];
      std::vector<uint64_t> children_ns(spans.size());
      for (size_t i = 0; i < spans.size(); ++i) {
        const auto duration_ns = static_cast<uint64_t>(spans[i].duration_ns);
        add(spans[i].name, static_cast<double>(duration_ns)).second_sum +=
            duration_ns - std::min(duration_ns, children_ns[i]);
        if (spans[i].depth != model::SpanEvent::kDetached && spans[i].depth > 0) {
          children_ns[parents_[thread][i]] += duration_ns;
        }
      }
    }
    for (const model::ValueEvent& value : process_.rest.values) add(value.name, value.value);
    for (const model::GpuEvent& work : process_.rest.gpu) {
      add(work.name, static_cast<double>(work.duration_ns)).second_sum += work.bytes;
    }
    for (const model::StepEvent& step : process_.rest.steps) {
      add(static_cast<model::NameId>(by_name.size() - 1), static_cast<double>(step.duration_ns));
    }
    std::ranges::copy_if(by_name, std::back_inserter(totals), &model::Total::count);
  }

  // The one that has the process's number, else the busiest.
  model::ThreadId MainThread() const {
    const auto main = std::ranges::find(source_.threads, source_.process.pid, &model::Thread::tid);
    if (main != source_.threads.end()) return main - source_.threads.begin();
    const auto size = [](const auto& spans) { return spans.size(); };
    return std::ranges::max_element(process_.spans, {}, size) - process_.spans.begin();
  }

  FileProcess& process_;
  model::Source& source_;
  stats::SourceStats stats_;
  // Its own, so that a file that is refused leaves nothing behind, and pushes nothing out.
  recorder::Recorder recorder_;
  const std::unique_ptr<recorder::Recording> recording_;
  const model::ThreadId main_thread_ = MainThread();

  std::vector<Queue<model::SpanEvent>> spans_;
  std::vector<std::vector<uint32_t>> parents_;
  Queue<model::StepEvent> steps_;
  Queue<model::ValueEvent> values_;
  Queue<model::GpuEvent> gpu_;
  model::EventBatch batch_;
};

}  // namespace

void Cover(const FileProcess& process, TimeRange& range) {
  ForEachTime(process, [&](int64_t start_ns, int64_t duration_ns) {
    range.first_ns = std::min(range.first_ns, start_ns);
    range.last_ns = std::max(range.last_ns, start_ns + duration_ns);
  });
}

model::Update Replay(FileProcess process, int64_t shift_ns) {
  ForEachTime(process, [&](int64_t& start_ns, int64_t /*duration_ns*/) { start_ns += shift_ns; });
  TimeRange range;
  Cover(process, range);

  model::Source& source = process.source;
  source.process.state = model::ProcessState::kImported;
  source.process.started_ns = range.first_ns;
  source.process.ended_ns = range.last_ns;
  if (source.threads.empty()) {
    source.threads.push_back({.tid = source.process.pid});
    process.spans.emplace_back();
  }
  // The last name is that of the steps.
  source.names.push_back({.kind = model::NameKind::kStep, .text = model::kind::kStepName});
  for (const model::StepEvent& step : process.rest.steps) {
    source.process.steps = std::max({source.process.steps, step.number, uint64_t{1}});
    source.process.last_step_ns =
        std::max(source.process.last_step_ns.value_or(INT64_MIN), ArrivalOf(step));
  }
  return Replayer(process).Run(range.last_ns);
}

}  // namespace ringside::importer
