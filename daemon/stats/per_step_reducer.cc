// The time that each span name takes in each step, as a distribution over steps. Runs of different
// length or sampling compare by these.
//
// A span belongs to the step in which it ended, on whichever thread. A step's end is known only
// after its spans, so they wait until the end of the pass.

#include <algorithm>
#include <numeric>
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
    std::vector<uint64_t>& children_ns = children_ns_[batch.thread];
    for (const model::SpanEvent& span : batch.spans) {
      const auto time_ns = static_cast<uint64_t>(span.duration_ns);
      uint64_t self_ns = time_ns;
      if (span.depth < kDeepest) {
        if (span.depth + 2 > children_ns.size()) children_ns.resize(span.depth + 2);
        self_ns -= std::min(std::exchange(children_ns[span.depth + 1], 0), time_ns);
        children_ns[span.depth] += time_ns;
      }
      waiting_.push_back({span.start_ns + span.duration_ns, {time_ns, self_ns}, span.name});
    }
  }

  void EventsLost(int64_t from_ns, int64_t until_ns) override {
    whole_steps_.EventsLost(from_ns, until_ns);
  }

  void EndPass(const model::Source& source, int64_t complete_until_ns) override {
    std::ranges::sort(steps_, {}, EndOf);
    const size_t closed =
        std::ranges::lower_bound(steps_, complete_until_ns, {}, EndOf) - steps_.begin();
    const std::vector<uint32_t> order = GroupByStep(closed);
    size_t next = 0;
    for (uint32_t step = 0; step < closed; ++step) {
      // What ended between two steps belongs to neither.
      for (; next < order.size() && waiting_[order[next]].step == step; ++next) {
        const EndedSpan& span = waiting_[order[next]];
        if (span.end_ns >= steps_[step].start_ns) open_step_[span.name].Add(span.times);
      }
      CloseStep(source, steps_[step]);
    }
    steps_.erase(steps_.begin(), steps_.begin() + static_cast<ptrdiff_t>(closed));

    std::erase_if(waiting_, [&](const EndedSpan& span) {
      if (span.step < closed) return true;
      if (span.end_ns >= complete_until_ns) return false;
      open_step_[span.name].Add(span.times);
      return true;
    });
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
    waiting_.shrink_to_fit();
  }

 private:
  static constexpr uint32_t kDeepest = 1 << 16;
  static constexpr size_t kMostWaiting = 1 << 20;

  struct Times {
    uint64_t time_ns = 0;
    uint64_t self_ns = 0;

    void Add(const Times& other) {
      time_ns += other.time_ns;
      self_ns += other.self_ns;
    }
  };

  struct EndedSpan {
    int64_t end_ns;
    Times times;
    model::NameId name;
    // An index into steps_, within one EndPass.
    uint32_t step = 0;
  };

  struct Series {
    CountedSeries time;
    CountedSeries self;
  };

  static int64_t EndOf(const model::StepEvent& step) { return step.start_ns + step.duration_ns; }

  // Gives each waiting span its step, or `closed` for a later one. Returns the indices of those in
  // closed steps, in the order of the steps.
  std::vector<uint32_t> GroupByStep(size_t closed) {
    std::vector<uint32_t> starts(closed + 2);
    const auto last = steps_.begin() + static_cast<ptrdiff_t>(closed);
    auto step = steps_.begin();
    for (EndedSpan& span : waiting_) {
      if ((step != last && span.end_ns > EndOf(*step)) ||
          (step != steps_.begin() && span.end_ns <= EndOf(step[-1]))) {
        step = std::ranges::lower_bound(steps_.begin(), last, span.end_ns, {}, EndOf);
      }
      span.step = step - steps_.begin();
      ++starts[span.step + 1];
    }
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    std::vector<uint32_t> order(starts[closed]);
    for (uint32_t index = 0; !order.empty() && index < waiting_.size(); ++index) {
      if (waiting_[index].step < closed) order[starts[waiting_[index].step]++] = index;
    }
    return order;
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
  std::vector<EndedSpan> waiting_;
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
