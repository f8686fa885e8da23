#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "daemon/analysis/coverage.h"
#include "daemon/analysis/messages.h"
#include "daemon/analysis/views.h"
#include "daemon/model/kinds.h"
#include "daemon/model/phases.h"
#include "daemon/model/status_macros.h"
#include "ringside/v1/steps.pb.h"

namespace ringside::analysis {
namespace {

constexpr char kUnobserved[] = "unobserved";

using StepRows = std::vector<const model::Row*>;

size_t PlaceOfPhase(const std::string& name) {
  return std::ranges::find(model::kPhaseNames, name) - model::kPhaseNames.begin();
}

// What is left of the usual steps, if none of them was seen well enough to be divided whole.
std::optional<model::Row> UnobservedPhase(const StepRows& rows) {
  const model::Aggregate* usual = nullptr;
  bool lacks_other = false;
  double known_ns = 0;
  for (const model::Row* row : rows) {
    if (row->measure == model::measure::kUsual) usual = &row->aggregate;
    if (row->measure != model::measure::kPerStep) continue;
    known_ns += MeanOf(row->aggregate);
    lacks_other |= row->name == model::kPhaseNames[model::kOther] && row->aggregate.count == 0;
  }
  if (usual == nullptr || !lacks_other) return std::nullopt;
  model::Row rest{.name = kUnobserved, .measure = model::measure::kPerStep};
  rest.aggregate.count = usual->count;
  rest.aggregate.sum.Add(std::max(MeanOf(*usual) - known_ns, 0.0) *
                         static_cast<double>(usual->count));
  return rest;
}

void DescribeSteps(const Context& context, StepRows rows, v1::StepStats& steps) {
  const std::optional<model::Row> unobserved = UnobservedPhase(rows);
  if (unobserved) rows.push_back(&*unobserved);
  std::erase_if(rows, [](const model::Row* row) {
    return row->measure == model::measure::kUsual ||
           (row->measure == model::measure::kPerStep && row->aggregate.count == 0);
  });
  std::ranges::stable_sort(rows, {}, [](const model::Row* row) { return PlaceOfPhase(row->name); });
  double all_phases_ns = 0;
  for (const model::Row* row : rows) {
    if (row->measure == model::measure::kPerStep) all_phases_ns += MeanOf(row->aggregate);
  }
  steps.mutable_time();
  for (const model::Row* row : rows) {
    if (row->measure == model::measure::kTime) {
      FillTime(row->aggregate, context.histograms(), *steps.mutable_time());
    } else if (row->measure == model::measure::kGpu) {
      FillTime(row->aggregate, context.histograms(), *steps.mutable_gpu());
    } else if (context.Matches(row->name)) {
      v1::PhaseStats& phase = *steps.add_phases();
      phase.set_name(row->name);
      FillTime(row->aggregate, context.histograms(), *phase.mutable_time());
      if (all_phases_ns > 0) phase.set_share(MeanOf(row->aggregate) / all_phases_ns);
    }
  }
}

}  // namespace

absl::Status ViewSteps(const Context& asked, const v1::StepsRequest& /*request*/,
                       v1::StepsResponse& response) {
  using model::measure::kGpu, model::measure::kPerStep, model::measure::kTime;
  RINGSIDE_RETURN_IF_ERROR(asked.RefuseOrder());
  // The steps of different programs have nothing in common.
  const Context context = asked.GroupedByDefault({.job = true, .run = true});
  store::RowQuery query =
      context.RowsOf(model::kind::kStep, {kTime, kGpu, kPerStep, model::measure::kUsual});
  query.match.clear();
  RINGSIDE_ASSIGN_OR_RETURN(const store::RowSet found,
                            context.snapshot().Rows(context.scopes(), query));

  // Groups that differ only in rank or host stay together, and in their own order.
  const auto launch_of = [](model::Scope group) {
    group.rank.reset();
    group.host.clear();
    return group;
  };
  std::map<model::Scope, int64_t> begins_ns;
  for (const store::StoredScope& stored : context.scopes()) {
    int64_t& begin_ns = begins_ns[launch_of(context.GroupOf(stored.scope))];
    begin_ns = std::max(begin_ns, stored.first_ns);
  }

  Coverage coverage;
  coverage.Add(found.basis);
  using Place = std::tuple<int64_t, std::optional<int32_t>, model::Scope>;
  std::map<Place, std::map<int64_t, StepRows>> series;
  for (const store::GroupedRow& row : found.rows) {
    const Place place(-begins_ns[launch_of(row.group)], row.group.rank, row.group);
    series[place][row.start_ns].push_back(&row.row);
    coverage.WidenInterval(row.end_ns - row.start_ns);
    if (row.row.measure == kTime) coverage.Add(row.row.aggregate);
  }
  size_t listed = 0;
  for (const auto& [place, intervals] : series) {
    if (listed++ == context.limit()) break;
    for (const auto& [start_ns, rows] : intervals) {
      v1::StepStats& steps = *response.add_steps();
      DescribeSteps(context, rows, steps);
      context.SetGroup(std::get<model::Scope>(place), start_ns, steps);
    }
  }
  response.mutable_page()->set_total_rows(series.size());
  return coverage.Fill(context, {model::kind::kStep}, *response.mutable_coverage());
}

}  // namespace ringside::analysis
