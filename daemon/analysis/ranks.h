// The ranks of one run, and which of them the others wait for. docs/analysis.md gives the rules.
#pragma once

#include <absl/status/statusor.h>

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "daemon/analysis/cost.h"
#include "daemon/analysis/finding.h"
#include "daemon/model/phases.h"

namespace ringside::v1 {
class RanksResponse;
}

namespace ringside::analysis {

struct Rank {
  int32_t number = 0;
  // The one that steps, and not a data loader's worker. Null for a rank that has no process.
  const v1::Process* process = nullptr;
  std::vector<store::StoredScope> scopes;
  Cost step;
  // In collectives, for each step.
  std::optional<Cost> wait;
  bool waits_on_gpu = false;
  std::array<Cost, model::kPhaseCount> phases;
  // How many it has entered; absent if none.
  std::optional<uint64_t> collectives;
};

// In the order of their numbers. They point into `launch`.
absl::StatusOr<std::vector<Rank>> ReadRanks(const Context& run, const Launch& launch);

// `response.ranks` has an element for each of `ranks`, in the same order. Each of these marks those
// that are to blame, and adds its findings.
void ExamineStall(const std::vector<Rank>& ranks, v1::RanksResponse& response);
absl::Status FindStragglers(const Context& run, const std::vector<Rank>& ranks,
                            v1::RanksResponse& response);

// The whole answer for one run.
absl::Status CompareRanks(const Context& context, const Launch& launch,
                          v1::RanksResponse& response);

// Such as "rank 3" or "ranks 0-2, 5".
std::string RanksText(const std::vector<int32_t>& sorted);

}  // namespace ringside::analysis
