#include "cuda/restraint.h"

#include <algorithm>

namespace ringside::cuda {
namespace {

// From 0.55 us for empty kernels on an H100, and more in a training step.
constexpr double kLastingLaunchCostNs = 1000;
// With the budget itself, the default comes to 1%.
constexpr double kMostBudgets = 3;
// About the last two seconds count.
constexpr double kRoundFade = 0.95;
constexpr int kBusyChecksNeeded = 2;

}  // namespace

void Restraint::NoteLaunches(uint64_t launches, double elapsed_ns) {
  launches_ = (launches_ * kRoundFade) + static_cast<double>(launches);
  elapsed_ns_ = (elapsed_ns_ * kRoundFade) + elapsed_ns;
  cost_share_ = launches_ * kLastingLaunchCostNs / elapsed_ns_;
}

void Restraint::NoteDevicesBusy(bool busy) {
  busy_checks_ = busy ? std::min(busy_checks_ + 1, kBusyChecksNeeded) : 0;
}

bool Restraint::HoldsBack(double budget) const {
  return head_start_spent_ && busy_checks_ < kBusyChecksNeeded &&
         cost_share_ > kMostBudgets * budget;
}

}  // namespace ringside::cuda
