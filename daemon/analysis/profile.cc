#include "daemon/analysis/profile.h"

#include <algorithm>

#include "daemon/analysis/messages.h"
#include "daemon/model/dag.h"
#include "daemon/model/gpu.h"
#include "daemon/model/kinds.h"
#include "daemon/model/status_macros.h"

namespace ringside::analysis {
namespace {

using MeasuresByName = std::map<Profile::Key, std::map<std::string, model::Aggregate>>;

const char* PartOfRow(const model::Row& row) {
  if (row.kind == model::kind::kKernel) return part::kKernel;
  if (row.kind == model::kind::kTransfer) return part::kTransfer;
  if (row.kind == model::kind::kDagOp) return part::kDagOp;
  if (row.kind == model::kind::kStep) return part::kStep;
  const std::string_view origin = model::AttributeOf(row.attributes, model::attribute::kOrigin);
  const bool sampled = origin == model::OriginName(model::Origin::kOperator) ||
                       origin == model::OriginName(model::Origin::kCuda);
  return sampled ? part::kOperator : part::kSpan;
}

absl::StatusOr<MeasuresByName> ReadMeasures(const Context& context, std::string_view kind,
                                            std::vector<std::string> measures, Coverage& coverage) {
  RINGSIDE_ASSIGN_OR_RETURN(
      const store::RowSet found,
      context.snapshot().Rows(context.scopes(),
                              context.RowsOf(std::string(kind), std::move(measures))));
  coverage.Add(found.basis);
  MeasuresByName names;
  for (const store::GroupedRow& grouped : found.rows) {
    const model::Row& row = grouped.row;
    names[{PartOfRow(row), row.name}][row.measure].Merge(row.aggregate);
    if (row.measure == model::measure::kTime) coverage.Add(row.aggregate);
  }
  return names;
}

}  // namespace

bool Profile::Has(const std::string& kind) const {
  const auto first = parts.lower_bound({kind, ""});
  return first != parts.end() && first->first.first == kind;
}

absl::StatusOr<Profile> ReadProfile(const Context& context, Coverage& coverage) {
  namespace measure = model::measure;
  RINGSIDE_ASSIGN_OR_RETURN(
      MeasuresByName step_rows,
      ReadMeasures(context, model::kind::kStep,
                   {measure::kTime, measure::kUsual, measure::kUsualSampled, measure::kUsualGpu},
                   coverage));
  auto& steps = step_rows[{part::kStep, model::kind::kStepName}];
  const uint64_t all_steps = steps[measure::kTime].count;
  const uint64_t sampled_steps = steps[measure::kUsualSampled].count;
  Profile profile{.steps = steps[measure::kUsual],
                  .sampled_step = Cost::Of(steps[measure::kUsualSampled].recorded, sampled_steps)};
  // Calls are counted in the warm-up too, which comes within the budget's head start.
  const uint64_t warmup_steps = all_steps - std::min(all_steps, profile.steps.count);

  for (const std::string_view kind :
       {model::kind::kSpan, model::kind::kKernel, model::kind::kTransfer, model::kind::kDagOp}) {
    // PyTorch's DAGs are made of the operators that are already there.
    if (kind == model::kind::kDagOp && profile.Has(part::kOperator)) continue;
    const bool is_span = kind == model::kind::kSpan;
    const char* const per_step = is_span ? measure::kSelfPerStep : measure::kPerStep;
    const uint64_t units = is_span ? sampled_steps : steps[measure::kUsualGpu].count;
    RINGSIDE_ASSIGN_OR_RETURN(
        MeasuresByName names,
        ReadMeasures(context, kind, {measure::kTime, measure::kSelf, per_step}, coverage));
    for (auto& [key, measures] : names) {
      const model::Aggregate& time = measures[measure::kTime];
      const double own_share =
          is_span && TotalOf(time) > 0 ? TotalOf(measures[measure::kSelf]) / TotalOf(time) : 1;
      const bool in_every_step = key.first == part::kSpan || key.first == part::kDagOp;
      const uint64_t watched_steps = in_every_step ? all_steps : units + warmup_steps;
      profile.parts[key] = {
          .per_step = Cost::Of(measures[per_step].recorded, units),
          .per_call = Cost::Of(time.recorded, time.recorded.count).Times(own_share),
          .calls = time.count,
          .calls_per_step = static_cast<double>(time.count) /
                            static_cast<double>(std::max<uint64_t>(watched_steps, 1))};
    }
  }
  return profile;
}

}  // namespace ringside::analysis
