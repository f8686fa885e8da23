#include "daemon/analysis/changes.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <set>
#include <string_view>

#include "daemon/analysis/noise.h"

namespace ringside::analysis {
namespace {

// How many standard errors a change must be.
constexpr double kSigmas = 4;
// Less than this may be the cost of recording.
constexpr double kLeastStepChangeNs = 1000;

// Spans with explicit times may end in any step, or in none.
bool MissesItsSteps(const Profile::Part& span) {
  return span.calls_per_step >= 0.5 &&
         span.per_step.presence < 0.98 * std::min(span.calls_per_step, 1.0);
}

std::optional<CostPair> PairUp(const Profile& before, const Profile& after, const Profile::Key& key,
                               bool by_step) {
  static const Profile::Part kAbsent;
  const auto part_of = [&](const Profile& profile) -> const Profile::Part& {
    const auto found = profile.parts.find(key);
    return found == profile.parts.end() ? kAbsent : found->second;
  };
  const Profile::Part& earlier = part_of(before);
  const Profile::Part& later = part_of(after);
  const bool in_steps = by_step && earlier.per_step.samples + later.per_step.samples > 0;
  if (in_steps && key.first == part::kSpan && (MissesItsSteps(earlier) || MissesItsSteps(later))) {
    return CostPair{key, earlier.per_call.Times(earlier.calls_per_step),
                    later.per_call.Times(later.calls_per_step)};
  }
  if (in_steps) {
    // A hook that was off saw nothing, which is not the same as no time.
    const bool watched =
        key.first == part::kSpan || (before.Has(key.first) && after.Has(key.first));
    return watched ? std::optional(CostPair{key, earlier.per_step, later.per_step}) : std::nullopt;
  }
  CostPair pair{key, earlier.per_call, later.per_call,
                by_step ? later.calls_per_step : static_cast<double>(later.calls)};
  // Outside the steps, operators and rare spans are the start-up.
  const bool recurs = (key.first == part::kSpan || key.first == part::kDagOp) &&
                      std::min(earlier.calls_per_step, later.calls_per_step) >= 0.5;
  return pair.Samples() > 0 && (!by_step || recurs) ? std::optional(pair) : std::nullopt;
}

std::optional<Change> FindUsualChange(const CostPair& pair, const Noise& noise, double least_ns) {
  const double delta = pair.after.usual - pair.before.usual;
  const double sure_delta =
      pair.InBoth() ? pair.before.usual * std::expm1(noise.ShiftBeyond(pair)) : delta;
  const double error = std::hypot(pair.before.usual_error, pair.after.usual_error);
  if (sure_delta == 0 || std::abs(sure_delta) * pair.weight < least_ns ||
      std::abs(delta) <= kSigmas * error) {
    return {};
  }
  return Change{.key = pair.key, .before_ns = pair.before.usual, .after_ns = pair.after.usual};
}

// Finds what only some steps suffer from. So does a busy machine, hence `cpu_wait_ns`.
std::optional<Change> FindMeanChange(const CostPair& pair, const Noise& noise, double least_ns,
                                     double cpu_wait_ns) {
  if (pair.before.mean <= 0 || pair.after.mean <= 0 || pair.Samples() < 10) return {};
  const double delta = std::abs(pair.after.mean - pair.before.mean);
  const double beyond_least =
      std::abs((pair.after.mean - pair.after.least) - (pair.before.mean - pair.before.least));
  const double shift = std::abs(std::log(pair.after.mean / pair.before.mean));
  if (shift < std::abs(noise.drift()) + (2 * noise.floor()) + 0.2 || beyond_least < delta / 2 ||
      delta <= kSigmas * std::hypot(pair.before.mean_error, pair.after.mean_error) ||
      delta * pair.weight < (2 * least_ns) + cpu_wait_ns) {
    return {};
  }
  return Change{
      .key = pair.key, .before_ns = pair.before.mean, .after_ns = pair.after.mean, .by_mean = true};
}

bool WaitsForGpu(const Profile::Key& key) {
  const std::string_view name = key.second;
  return key.first == part::kOperator &&
         (name.ends_with("Synchronize") || name == "aten::_local_scalar_dense" ||
          name == "aten::copy_" || name.starts_with("cudaMemcpy"));
}

// A slower kernel also shows in whatever waits for it, and a change of the step in its parts.
void DropEchoes(std::vector<Change>& changes) {
  double gpu_share = 0;
  double cpu_share = 0;
  for (const Change& change : changes) {
    if (change.key.first == part::kStep) continue;
    const bool on_gpu = change.key.first == part::kKernel || change.key.first == part::kTransfer;
    (on_gpu ? gpu_share : cpu_share) += change.share;
  }
  std::erase_if(changes, [&](const Change& change) {
    if (WaitsForGpu(change.key)) return gpu_share / change.share > 0.5;
    return change.key.first == part::kStep &&
           std::max(cpu_share / change.share, gpu_share / change.share) > 0.5;
  });
}

}  // namespace

Comparison Compare(const Profile& before, const Profile& after, const CompareOptions& options) {
  Comparison comparison{.by_step =
                            before.sampled_step.samples > 0 && after.sampled_step.samples > 0};
  std::set<Profile::Key> keys;
  for (const Profile* profile : {&before, &after}) {
    for (const auto& [key, unused] : profile->parts) keys.insert(key);
  }
  std::vector<CostPair> pairs;
  double whole_ns = 0;
  double spans_ns = 0;
  for (const Profile::Key& key : keys) {
    if (auto pair = PairUp(before, after, key, comparison.by_step)) {
      whole_ns += pair->before.usual * pair->weight;
      if (key.first == part::kSpan || key.first == part::kDagOp) {
        spans_ns += pair->before.usual * pair->weight;
      }
      pairs.push_back(*std::move(pair));
    }
  }
  // Spans on other threads, or with explicit times, can add up to more than the step.
  if (comparison.by_step) whole_ns = std::max(before.sampled_step.usual, spans_ns);
  comparison.compared = pairs.size();
  if (whole_ns <= 0) return comparison;

  const Noise noise(pairs, whole_ns, options.same_settings);
  comparison.drift = std::exp(noise.drift());
  comparison.noise_floor = std::expm1(noise.floor());
  if (comparison.by_step &&
      std::abs(after.sampled_step.usual - before.sampled_step.usual) >= kLeastStepChangeNs) {
    pairs.push_back({{part::kStep, "step"}, before.sampled_step, after.sampled_step});
  }
  const double least_ns = options.threshold * whole_ns;
  const double wait_share = std::min(options.cpu_wait_share, 0.95);
  const double cpu_wait_ns = 2 * whole_ns * wait_share / (1 - wait_share);
  for (const CostPair& pair : pairs) {
    std::optional<Change> change = FindUsualChange(pair, noise, least_ns);
    if (!change) change = FindMeanChange(pair, noise, least_ns, cpu_wait_ns);
    if (!change) continue;
    change->share = (change->after_ns - change->before_ns) * pair.weight / whole_ns;
    // A step holds all the waiting, even where none of its parts does in most steps.
    if (pair.key.first == part::kStep && std::abs(change->share) * whole_ns < cpu_wait_ns) continue;
    if (comparison.by_step) {
      change->before_ns *= pair.weight;
      change->after_ns *= pair.weight;
    }
    comparison.changes.push_back(*std::move(change));
  }
  DropEchoes(comparison.changes);
  std::ranges::stable_sort(comparison.changes, std::greater(),
                           [](const Change& change) { return std::abs(change.share); });
  return comparison;
}

}  // namespace ringside::analysis
