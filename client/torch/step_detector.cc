#include "client/torch/step_detector.h"

#include <cstddef>
#include <utility>

namespace ringside::torch {

StepDetector::Verdict StepDetector::OptimizerStepped(uint64_t optimizer) {
  // Some programs have an optimizer for each parameter, and others make new ones without end.
  constexpr size_t kMostOptimizers = 1 << 16;
  if (histories_.size() > kMostOptimizers) *this = StepDetector();

  const auto [entry, is_new] = histories_.try_emplace(optimizer);
  History& history = entry->second;
  if (previous_ != 0) histories_[previous_].follower = optimizer;
  const bool repeated = std::exchange(history.repeated, previous_ == optimizer);
  previous_ = optimizer;
  if (std::exchange(previous_was_new_, is_new) && is_new) return Verdict::kStepEndedEarly;

  const bool is_second = std::exchange(history.last_step, step_) == step_;
  const bool ends =
      is_new || is_second || repeated || histories_[history.follower].last_step == step_;
  if (!ends) return Verdict::kStepGoesOn;
  ++step_;
  return Verdict::kStepEnds;
}

}  // namespace ringside::torch
