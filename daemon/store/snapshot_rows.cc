// The methods of Snapshot that read series.
#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>

#include "daemon/model/status_macros.h"
#include "daemon/store/database.h"
#include "daemon/store/periods.h"
#include "daemon/store/plan.h"
#include "daemon/store/scan.h"
#include "daemon/store/series_sum.h"
#include "daemon/store/snapshot.h"

namespace ringside::store {
namespace {

model::Scope GroupOf(const model::Scope& scope, const GroupBy& by) {
  return {by.owner ? scope.owner : "", by.host ? scope.host : "", by.job ? scope.job : "",
          by.run ? scope.run : "", by.rank ? scope.rank : std::nullopt};
}

// The rows of one group and interval.
class Cell {
 public:
  void Add(uint32_t name, uint32_t variant, BlockReader& series) {
    const uint64_t key = uint64_t{name} << 32 | variant;
    const auto [place, is_new] = places_.try_emplace(key, sums_.size());
    if (is_new) sums_.push_back({name, variant});
    sums_[place->second].sum.Add(series);
  }

  size_t size() const { return sums_.size(); }

  // `like` has all but the series; `variants` have the measure and attributes of each number.
  void MoveTo(const GroupedRow& like, const TextIndex& names,
              const std::vector<model::Row>& variants, std::vector<GroupedRow>& rows) {
    std::vector<NumberedSum*> order;
    order.reserve(sums_.size());
    for (NumberedSum& sum : sums_) order.push_back(&sum);
    std::ranges::stable_sort(order, [&](const NumberedSum* a, const NumberedSum* b) {
      if (a->name != b->name) return names[a->name] < names[b->name];
      return std::tie(variants[a->variant].attributes, variants[a->variant].measure) <
             std::tie(variants[b->variant].attributes, variants[b->variant].measure);
    });
    for (NumberedSum* sum : order) {
      model::Row& row = rows.emplace_back(like).row;
      row.name = names[sum->name];
      row.measure = variants[sum->variant].measure;
      row.attributes = variants[sum->variant].attributes;
      sum->sum.MoveTo(row);
    }
  }

  int64_t end_ns = 0;

 private:
  struct NumberedSum {
    uint32_t name;
    uint32_t variant;
    SeriesSum sum;
  };

  absl::flat_hash_map<uint64_t, size_t> places_;
  std::deque<NumberedSum> sums_;
};

using Cells = std::map<std::pair<model::Scope, int64_t>, Cell>;

Cell& CellOf(const model::Scope& group, const Segment& segment, int64_t interval_ns, Cells& cells) {
  if (interval_ns == 0) return cells[{group, 0}];
  const int64_t start_ns = StartOf(segment.start_ns, interval_ns);
  Cell& cell = cells[{group, start_ns}];
  cell.end_ns = std::max({cell.end_ns, start_ns + interval_ns, segment.end_ns});
  return cell;
}

std::vector<GroupedRow> RowsOf(Cells& cells, const Scan& scan, const std::string& kind) {
  std::vector<model::Row> variants(scan.variants().size());
  for (uint32_t number = 0; number < variants.size(); ++number) {
    variants[number].measure = MeasureOf(scan.variants()[number]);
    variants[number].attributes = AttributesOf(scan.variants()[number]);
  }
  size_t size = 0;
  for (const auto& [key, cell] : cells) size += cell.size();
  std::vector<GroupedRow> rows;
  rows.reserve(size);
  for (; !cells.empty(); cells.erase(cells.begin())) {
    auto& [key, cell] = *cells.begin();
    cell.MoveTo({key.first, key.second, cell.end_ns, {.kind = kind}}, scan.names(), variants, rows);
  }
  return rows;
}

struct NameWeight {
  void Add(BlockReader& series, Ranking::Order order) {
    using enum Ranking::Order;
    const model::Aggregate& head = series.head();
    ++parts;
    if (order == kSum) weight += head.sum.rounded;
    if (order == kCount) weight += static_cast<double>(head.count);
    if (order == kMean) {
      sum += head.sum.rounded;
      count += head.count;
      weight = count > 0 ? sum / static_cast<double>(count) : 0;
    }
    if (order != kMax && order != kP99) return;
    if (parts == 1) weight = most = -std::numeric_limits<double>::infinity();
    if (head.recorded.count == 0) return;
    const model::Distribution& recorded = series.Whole().recorded;
    const double figure = order == kMax ? recorded.max : recorded.Quantile(0.99);
    most = std::max(most, figure);
    // The percentile of all lies between those of the parts.
    weight = order == kMax || count++ == 0 ? most : std::min(weight, figure);
  }

  // The least that the name's figure can be, and for percentiles the most.
  double weight = 0;
  double most = 0;
  double sum = 0;
  uint64_t count = 0;
  uint32_t name = 0;
  uint32_t parts = 0;
};

std::vector<std::string> PageOf(std::vector<NameWeight>& weights, const TextIndex& names,
                                const Ranking& ranking) {
  for (NameWeight& name : weights) {
    // Values that overflowed in both directions.
    if (std::isnan(name.weight)) name.weight = 0;
  }
  const size_t first = std::min(ranking.offset, weights.size());
  const size_t size = std::min(ranking.limit, weights.size() - first);
  const auto begin = weights.begin() + static_cast<ptrdiff_t>(first);
  const auto end = begin + static_cast<ptrdiff_t>(size);
  const auto heavier = [&](const NameWeight& a, const NameWeight& b) {
    return a.weight != b.weight ? a.weight > b.weight : names[a.name] < names[b.name];
  };
  std::nth_element(weights.begin(), end, weights.end(), heavier);
  std::nth_element(weights.begin(), begin, end, heavier);
  std::sort(begin, end, heavier);
  std::vector<std::string> page;
  for (auto name = begin; name != end; ++name) page.emplace_back(names[name->name]);
  if (ranking.order != Ranking::Order::kP99 || size == 0) return page;

  // Merging may move a percentile within its bucket.
  const bool is_exact =
      std::all_of(begin, end, [](const NameWeight& name) { return name.parts == 1; });
  const double bar = end[-1].weight - (0.04 * std::abs(end[-1].weight));
  for (auto name = end; name != weights.end(); ++name) {
    if ((name->parts > 1 || !is_exact) && name->most >= bar) page.emplace_back(names[name->name]);
  }
  return page;
}

}  // namespace

absl::StatusOr<RowSet> Snapshot::Rows(ScopeList scopes, const RowQuery& query) const {
  Scan scan(*connection_, query, query.measures);
  RINGSIDE_RETURN_IF_ERROR(scan.status());
  RowSet result;
  RINGSIDE_RETURN_IF_ERROR(database_.Catch([&] {
    Cells cells;
    for (const StoredScope& scope : scopes) {
      if (!caller_.MaySee(scope.scope.owner)) continue;
      const model::Scope group = GroupOf(scope.scope, query.group_by);
      for (const Segment& segment : PlanScope(*connection_, scope, query, result.basis)) {
        Cell& cell = CellOf(group, segment, ClampTime(query.interval_ns), cells);
        scan.Visit(segment, [&](uint32_t name, uint32_t variant, BlockReader& series) {
          cell.Add(name, variant, series);
        });
      }
    }
    result.rows = RowsOf(cells, scan, query.kind);
  }));
  return result;
}

absl::StatusOr<RankedNames> Snapshot::TopNames(ScopeList scopes, const RowQuery& query,
                                               const Ranking& ranking) const {
  Scan scan(*connection_, query, {ranking.measure});
  RINGSIDE_RETURN_IF_ERROR(scan.status());
  RankedNames result;
  std::vector<NameWeight> weights;
  const auto add = [&](uint32_t name, uint32_t /*variant*/, BlockReader& series) {
    const model::Aggregate& head = series.head();
    if (name >= weights.size()) weights.resize(std::max<size_t>(name + 1, 2 * weights.size()));
    result.totals.count += head.count;
    result.totals.recorded += head.recorded.count;
    result.totals.missing.Merge(head.missing);
    result.totals.sum += head.sum.rounded;
    weights[name].name = name;
    weights[name].Add(series, ranking.order);
  };
  RINGSIDE_RETURN_IF_ERROR(database_.Catch([&] {
    for (const StoredScope& scope : scopes) {
      if (!caller_.MaySee(scope.scope.owner)) continue;
      for (const Segment& segment : PlanScope(*connection_, scope, query, result.basis)) {
        scan.Visit(segment, add);
      }
    }
  }));
  std::erase_if(weights, [](const NameWeight& name) { return name.parts == 0; });
  result.name_count = weights.size();
  result.names = PageOf(weights, scan.names(), ranking);
  return result;
}

}  // namespace ringside::store
