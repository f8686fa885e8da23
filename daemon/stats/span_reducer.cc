// Each span name's time and self time.

#include <span>
#include <utility>
#include <vector>

#include "daemon/stats/basic_reducers.h"
#include "daemon/stats/name_table.h"
#include "daemon/stats/rows.h"

namespace ringside::stats {
namespace {

class SpanReducer final : public Reducer {
 public:
  void Add(const model::Source& source, const model::EventBatch& batch) override {
    if (batch.spans.size() >= kBusyBatch) {
      Stage(source, batch.spans);
    } else {
      for (const model::SpanEvent span : batch.spans.events()) Record(span.name, span.duration_ns);
    }
    for (const model::Total& total : batch.totals) {
      if (source.names[total.name].kind != model::NameKind::kSpan) continue;
      Series& series = series_[total.name];
      series.time.Add(total);
      series.self_ns += total.second_sum;
    }
  }

  void Flush(const model::Source& source, model::Update& update, bool /*ended*/) override {
    for (model::NameId name = 0; name < staged_counts_.size(); ++name) {
      for (const int32_t duration_ns : std::span(staged_[name]).first(staged_counts_[name])) {
        series_[name].time.recorded.Add(duration_ns);
      }
    }
    staged_counts_ = std::vector<uint8_t>();
    staged_ = std::vector<Durations>();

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

  struct alignas(64) Durations : Accumulator::Row {};

  // A quiet process does without the memory for staging.
  static constexpr size_t kBusyBatch = 256;
  // With more names, each span would wait for a cache miss, unless it was asked for earlier.
  static constexpr size_t kCachedNames = 2048;
  static constexpr size_t kFetchAhead = 32;
  static constexpr size_t kRowSize = std::tuple_size_v<Accumulator::Row>;

  void Record(model::NameId name, int64_t duration_ns) {
    series_[name].time.recorded.Add(static_cast<double>(duration_ns));
  }

  // Gathers each name's durations before they are accumulated. With many names, an accumulator is
  // several cache misses away, and a whole row of durations then shares them.
  void Stage(const model::Source& source, const model::SpanColumns& spans) {
    staged_counts_.resize(source.names.size());
    staged_.resize(source.names.size());
    const size_t fetched = staged_.size() > kCachedNames ? spans.size() - kFetchAhead : 0;
    StageRange</*kFetches=*/true>(spans, 0, fetched);
    StageRange</*kFetches=*/false>(spans, fetched, spans.size());
    // In separate loops, so that the misses of all rows overlap.
    if (fetched > 0) {
      for (const auto& [name, row] : full_) series_[name].time.recorded.PrefetchFields();
      for (const auto& [name, row] : full_) series_[name].time.recorded.PrefetchCounter(row[0]);
    }
    for (const auto& [name, row] : full_) series_[name].time.recorded.AddRow(row);
    full_.clear();
  }

  template <bool kFetches>
  void StageRange(const model::SpanColumns& spans, size_t first, size_t end) {
    // In locals, because a store of a byte could change any member.
    const model::NameId* const names = spans.names.data();
    const int64_t* const durations_ns = spans.durations_ns.data();
    uint8_t* const counts = staged_counts_.data();
    Durations* const staged = staged_.data();
#pragma GCC unroll 4
    for (size_t i = first; i < end; ++i) {
      if constexpr (kFetches) {
        const model::NameId later = names[i + kFetchAhead];
        __builtin_prefetch(&staged[later][counts[later]], 1);
      }
      const model::NameId name = names[i];
      if (durations_ns[i] > Accumulator::kMostInRow) [[unlikely]] {
        Record(name, durations_ns[i]);
        continue;
      }
      size_t count = counts[name];
      staged[name][count] = static_cast<int32_t>(durations_ns[i]);
      if (++count == kRowSize) [[unlikely]] {
        full_.emplace_back(name, staged[name]);
        count = 0;
      }
      counts[name] = count;
    }
  }

  // Both by NameId.
  std::vector<uint8_t> staged_counts_;
  std::vector<Durations> staged_;
  std::vector<std::pair<model::NameId, Durations>> full_;
  NameTable<Series> series_;
};

}  // namespace

std::unique_ptr<Reducer> MakeSpanReducer() { return std::make_unique<SpanReducer>(); }

}  // namespace ringside::stats
