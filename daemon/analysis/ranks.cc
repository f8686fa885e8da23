#include "daemon/analysis/ranks.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <re2/re2.h>

#include <algorithm>
#include <tuple>

#include "daemon/analysis/messages.h"
#include "daemon/analysis/profile.h"
#include "daemon/model/gpu.h"
#include "daemon/model/kinds.h"
#include "daemon/model/status_macros.h"

namespace ringside::analysis {
namespace {

using RanksByNumber = std::map<int32_t, Rank>;

// After a restart within the run, the rank's process is the new one.
bool StandsForRank(const v1::Process& process, const v1::Process& other) {
  const auto claim = [](const v1::Process& of) {
    const int64_t started_ns = NanosOf(of.started());
    return std::tuple(of.has_last_step(), of.has_last_step() ? started_ns : -started_ns);
  };
  return claim(process) > claim(other);
}

RanksByNumber ListRanks(const Launch& launch) {
  // A rank is any number that a program chose, so a gap may be huge.
  constexpr int64_t kMostMissing = 100'000;
  RanksByNumber ranks;
  // The numbers that should be there: all of a stated world, else those between live ranks.
  int64_t begin = INT32_MAX;
  int64_t end = 0;
  for (const v1::Process& process : launch.processes) {
    if (!process.has_rank()) continue;
    const v1::Process*& chosen = ranks[process.rank()].process;
    if (chosen == nullptr || StandsForRank(process, *chosen)) chosen = &process;
    // A rank whose trace was not imported is not missing from its run.
    if (process.state() == "imported") continue;
    int64_t world_size = 0;
    const bool stated = absl::SimpleAtoi(FactOf(process, "world_size"), &world_size);
    begin = std::min<int64_t>(begin, stated ? 0 : process.rank());
    end = std::max({end, stated ? world_size : 0, int64_t{process.rank()} + 1});
  }
  if (end <= INT32_MAX && end - begin <= static_cast<int64_t>(ranks.size()) + kMostMissing) {
    for (int64_t number = begin; number < end; ++number) {
      ranks.try_emplace(static_cast<int32_t>(number));
    }
  }
  for (const store::StoredScope& stored : launch.scopes) {
    if (stored.scope.rank && ranks.contains(*stored.scope.rank)) {
      ranks[*stored.scope.rank].scopes.push_back(stored);
    }
  }
  return ranks;
}

// Calls `use(rank, row)` for each row of a rank.
template <typename Function>
absl::Status ForRowsOfRanks(const Context& run, store::RowQuery query, RanksByNumber& ranks,
                            Function use) {
  query.group_by = {.rank = true};
  RINGSIDE_ASSIGN_OR_RETURN(const store::RowSet found, run.snapshot().Rows(run.scopes(), query));
  for (const store::GroupedRow& row : found.rows) {
    if (row.group.rank && ranks.contains(*row.group.rank)) use(ranks[*row.group.rank], row.row);
  }
  return absl::OkStatus();
}

absl::Status ReadTimes(const Context& run, RanksByNumber& ranks) {
  namespace measure = model::measure;
  std::map<const Rank*, uint64_t> gpu_steps;
  RINGSIDE_RETURN_IF_ERROR(ForRowsOfRanks(
      run, run.RowsOf(model::kind::kStep, {measure::kUsual, measure::kUsualGpu, measure::kPerStep}),
      ranks, [&](Rank& rank, const model::Row& row) {
        const Cost cost = Cost::Of(row.aggregate.recorded, row.aggregate.recorded.count);
        if (row.measure == measure::kUsual) rank.step = cost;
        if (row.measure == measure::kUsualGpu) gpu_steps[&rank] = row.aggregate.count;
        const size_t phase =
            std::ranges::find(model::kPhaseNames, row.name) - model::kPhaseNames.begin();
        if (phase < rank.phases.size()) rank.phases[phase] = cost;
        if (phase == model::kCollectives && cost.mean > 0) rank.wait = cost;
      }));

  // On a GPU the scope only enqueues, and the kernel waits.
  store::RowQuery kernels = run.RowsOf(model::kind::kKernel, {measure::kPerStep});
  kernels.match = "nccl";
  RINGSIDE_RETURN_IF_ERROR(
      ForRowsOfRanks(run, kernels, ranks, [&](Rank& rank, const model::Row& row) {
        if (!model::IsNcclKernel(row.name)) return;
        if (!std::exchange(rank.waits_on_gpu, true) || !rank.wait) rank.wait = Cost();
        *rank.wait += Cost::Of(row.aggregate.recorded, gpu_steps[&rank]);
      }));

  if (std::ranges::any_of(ranks, [](const auto& one) { return one.second.wait.has_value(); })) {
    return absl::OkStatus();
  }
  store::RowQuery spans = run.RowsOf(model::kind::kSpan, {measure::kPerStep});
  spans.match = kCollectivePattern;
  return ForRowsOfRanks(run, spans, ranks, [](Rank& rank, const model::Row& row) {
    if (!rank.wait) rank.wait = Cost();
    *rank.wait += Cost::Of(row.aggregate.recorded, rank.step.samples);
  });
}

absl::Status CountCollectives(const Context& run, RanksByNumber& ranks) {
  const RE2 is_collective(kCollectivePattern);
  for (auto& [number, rank] : ranks) {
    if (rank.process == nullptr) continue;
    for (const v1::OpenSpan& span : rank.process->open_spans()) {
      if (RE2::PartialMatch(span.name(), is_collective)) {
        rank.collectives = rank.collectives.value_or(0) + 1;
      }
    }
  }
  return ForRowsOfRanks(run,
                        {.kind = model::kind::kSpan,
                         .measures = {model::measure::kTime},
                         .match = kCollectivePattern},
                        ranks, [](Rank& rank, const model::Row& row) {
                          rank.collectives = rank.collectives.value_or(0) + row.aggregate.count;
                        });
}

}  // namespace

absl::StatusOr<std::vector<Rank>> ReadRanks(const Context& run, const Launch& launch) {
  RanksByNumber by_number = ListRanks(launch);
  if (by_number.empty()) return std::vector<Rank>();
  RINGSIDE_RETURN_IF_ERROR(ReadTimes(run, by_number));
  RINGSIDE_RETURN_IF_ERROR(CountCollectives(run, by_number));
  std::vector<Rank> ranks;
  for (auto& [number, rank] : by_number) {
    rank.number = number;
    ranks.push_back(std::move(rank));
  }
  return ranks;
}

std::string RanksText(const std::vector<int32_t>& sorted) {
  constexpr size_t kLongestText = 120;
  std::string text = sorted.size() == 1 ? "rank " : "ranks ";
  for (size_t first = 0; first < sorted.size();) {
    if (text.size() > kLongestText)
      return absl::StrCat(text, " and ", sorted.size() - first, " more");
    size_t last = first;
    while (last + 1 < sorted.size() && sorted[last + 1] - 1 == sorted[last]) ++last;
    absl::StrAppend(&text, first == 0 ? "" : ", ", sorted[first]);
    if (last > first) absl::StrAppend(&text, "-", sorted[last]);
    first = last + 1;
  }
  return text;
}

}  // namespace ringside::analysis
