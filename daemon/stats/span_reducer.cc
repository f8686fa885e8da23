// Each span name's time and self time.

#include "daemon/stats/basic_reducers.h"
#include "daemon/stats/name_table.h"
#include "daemon/stats/rows.h"

namespace ringside::stats {
namespace {

class SpanReducer final : public Reducer {
 public:
  void Add(const model::Source& source, const model::EventBatch& batch) override {
    for (const model::SpanEvent& span : batch.spans) {
      series_[span.name].time.recorded.Add(static_cast<double>(span.duration_ns));
    }
    for (const model::Total& total : batch.totals) {
      if (source.names[total.name].kind != model::NameKind::kSpan) continue;
      Series& series = series_[total.name];
      series.time.Add(total);
      series.self_ns += total.second_sum;
    }
  }

  void Flush(const model::Source& source, model::Update& update, bool /*ended*/) override {
    update.rows.reserve(update.rows.size() + (2 * series_.size()));
    for (auto& [id, series] : series_) {
      const model::Name& name = source.names[id];
      if (series.time.count > 0) {
        model::Aggregate& self = AddSpanRow(update, name, model::measure::kSelf);
        self.count = series.time.count;
        self.sum = model::Sum::OfWhole(series.self_ns);
      }
      series.time.MoveTo(AddSpanRow(update, name, model::measure::kTime));
    }
    series_.Clear();
  }

 private:
  struct Series {
    CountedSeries time;
    uint64_t self_ns = 0;
  };

  NameTable<Series> series_;
};

}  // namespace

std::unique_ptr<Reducer> MakeSpanReducer() { return std::make_unique<SpanReducer>(); }

}  // namespace ringside::stats
