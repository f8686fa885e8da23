// The time that each span name takes in each step, as a distribution over steps. Runs of different
// length or sampling compare by these.
//
// A span belongs to the step in which it ended, on whichever thread. A step's end is known only
// after its spans, so they wait until the end of the pass.

#include <algorithm>
#include <span>
#include <utility>

#include "daemon/stats/basic_reducers.h"
#include "daemon/stats/name_table.h"
#include "daemon/stats/rows.h"
#include "daemon/stats/whole_steps.h"

namespace ringside::stats {
namespace {

class PerStepReducer final : public Reducer {
 public:
  void Add(const model::Source& source, const model::EventBatch& batch) override {
    steps_.insert(steps_.end(), batch.steps.begin(), batch.steps.end());
    // A process that has no steps pays nothing.
    if (batch.spans.empty() || (source.process.steps == 0 && steps_.empty())) return;
    if (batch.thread >= children_ns_.size()) children_ns_.resize(size_t{batch.thread} + 1);
    Wait(batch.spans, children_ns_[batch.thread]);
  }

  void EventsLost(int64_t from_ns, int64_t until_ns) override {
    whole_steps_.EventsLost(from_ns, until_ns);
  }

  void EndPass(const model::Source& source, int64_t complete_until_ns) override {
    std::ranges::sort(steps_, {}, EndOf);
    const size_t closed =
        std::ranges::lower_bound(steps_, complete_until_ns, {}, EndOf) - steps_.begin();
    const std::vector<Stretch> stretches = SplitByStep(closed, complete_until_ns);
    auto stretch = stretches.begin();
    for (size_t step = 0; step <= closed; ++step) {
      // What ended between two steps belongs to neither.
      const int64_t since_ns = step < closed ? steps_[step].start_ns : INT64_MIN;
      for (; stretch != stretches.end() && stretch->step == step; ++stretch) {
        for (const EndedSpan& span : stretch->spans) {
          if (span.end_ns >= since_ns) open_step_[span.name].Add(span.times);
        }
      }
      if (step < closed) CloseStep(source, steps_[step]);
    }
    steps_.erase(steps_.begin(), steps_.begin() + static_cast<ptrdiff_t>(closed));

    size_t left = 0;
    for (; stretch != stretches.end(); ++stretch) {
      for (const EndedSpan& span : stretch->spans) waiting_[left++] = span;
    }
    waiting_.resize(left);
    // Only explicit times that lie in the future can pile up like this.
    if (waiting_.size() > kMostWaiting) waiting_.clear();
    if (steps_.size() > kMostWaiting) steps_.clear();
  }

  void Flush(const model::Source& source, model::Update& update, bool /*ended*/) override {
    for (auto& [id, series] : series_) {
      series.time.MoveTo(AddSpanRow(update, source.names[id], model::measure::kPerStep));
      if (series.self.empty()) continue;
      series.self.MoveTo(AddSpanRow(update, source.names[id], model::measure::kSelfPerStep));
    }
    series_.Clear();
    for (const auto& [steps, measure] : {std::pair(&usual_, +model::measure::kUsual),
                                         std::pair(&sampled_, +model::measure::kUsualSampled)}) {
      if (steps->empty()) continue;
      steps->MoveTo(AddRow(update, model::kind::kStep, model::kind::kStepName, measure));
    }
    if (!std::exchange(got_spans_, false)) waiting_.shrink_to_fit();
  }

 private:
  // Each level costs memory in each thread. Within a step, the time of deeper spans counts as the
  // self time of their ancestor at the last level.
  static constexpr uint32_t kDeepest = 1024;
  static constexpr size_t kMostWaiting = 1 << 20;

  struct Times {
    uint64_t time_ns;
    uint64_t self_ns;

    void Add(const Times& other) {
      time_ns += other.time_ns;
      self_ns += other.self_ns;
    }
  };

  struct EndedSpan {
    int64_t end_ns;
    Times times;
    model::NameId name;
  };

  // Consecutive waiting spans that ended in the same step.
  struct Stretch {
    size_t step;
    std::span<const EndedSpan> spans;
  };

  struct Series {
    CountedSeries time;
    CountedSeries self;
  };

  static int64_t EndOf(const model::StepEvent& step) { return step.start_ns + step.duration_ns; }

  void Wait(const model::SpanColumns& spans, std::vector<uint64_t>& children_ns) {
    got_spans_ = true;
    const size_t count = spans.size();
    waiting_.resize(waiting_.size() + count);
    EndedSpan* const added = &waiting_[waiting_.size() - count];
    for (size_t i = 0; i < count; ++i) {
      const model::SpanEvent span = spans[i];
      const auto time_ns = static_cast<uint64_t>(span.duration_ns);
      uint64_t self_ns = time_ns;
      if (const size_t depth = span.depth; depth < kDeepest) {
        if (depth + 2 > children_ns.size()) [[unlikely]] {
          children_ns.resize(depth + 2);
        }
        self_ns -= std::min(std::exchange(children_ns[depth + 1], 0), time_ns);
        children_ns[depth] += time_ns;
      } else if (depth != model::SpanEvent::kDetached) {
        self_ns = 0;
      }
      added[i] = {span.end_ns(), {time_ns, self_ns}, span.name};
    }
  }

  // In the order of the steps. Step `closed` stands for the open one, as far as it is complete, and
  // the next for all that is later.
  std::vector<Stretch> SplitByStep(size_t closed, int64_t complete_until_ns) const {
    std::vector<int64_t> last_ns(closed);
    std::ranges::transform(std::span(steps_).first(closed), last_ns.begin(), EndOf);
    last_ns.insert(last_ns.end(), {complete_until_ns - 1, INT64_MAX});

    std::vector<Stretch> stretches;
    for (auto first = waiting_.begin(); first != waiting_.end();) {
      const size_t step = std::ranges::lower_bound(last_ns, first->end_ns) - last_ns.begin();
      const int64_t after_ns = step > 0 ? last_ns[step - 1] : INT64_MIN;
      const int64_t until_ns = last_ns[step];
      const auto end = std::find_if(first + 1, waiting_.end(), [=](const EndedSpan& span) {
        return span.end_ns <= after_ns || span.end_ns > until_ns;
      });
      stretches.push_back({step, {std::exchange(first, end), end}});
    }
    std::ranges::stable_sort(stretches, {}, &Stretch::step);
    return stretches;
  }

  void CloseStep(const model::Source& source, const model::StepEvent& step) {
    if (whole_steps_.IsWhole(source, step) && !step.unusual) MeasureStep(source, step);
    open_step_.Clear();
  }

  void MeasureStep(const model::Source& source, const model::StepEvent& step) {
    usual_.CountAndRecord(static_cast<double>(step.duration_ns));
    if (step.sampled) sampled_.CountAndRecord(static_cast<double>(step.duration_ns));
    for (const auto& [id, times] : open_step_) {
      const model::Origin origin = source.names[id].origin;
      const bool costly = origin == model::Origin::kOperator || origin == model::Origin::kCuda;
      if (costly && !step.sampled) continue;
      Series& series = series_[id];
      series.time.CountAndRecord(static_cast<double>(times.time_ns));
      // In other steps, self time takes in the operators that were not recorded.
      if (step.sampled) series.self.CountAndRecord(static_cast<double>(times.self_ns));
    }
  }

  // For each thread and depth, the time of the spans that ended since their parent began.
  std::vector<std::vector<uint64_t>> children_ns_;
  model::Column<EndedSpan> waiting_;
  // Since the last flush.
  bool got_spans_ = false;
  std::vector<model::StepEvent> steps_;
  NameTable<Times> open_step_;
  WholeSteps whole_steps_;

  NameTable<Series> series_;
  CountedSeries usual_;
  CountedSeries sampled_;
};

}  // namespace

std::unique_ptr<Reducer> MakePerStepReducer() { return std::make_unique<PerStepReducer>(); }

}  // namespace ringside::stats
