// Decides which stretches of time get their costly records. It knows no clock and no thread.
#pragma once

#include <cstdint>
#include <string_view>

namespace ringside::client {

// The share of wall time in "0.25%" or "0.25", or 1 for "all". Anything else gives the default.
double ParseBudget(std::string_view text);

class Budget {
 public:
  void Start(double share, uint64_t seed);

  // Books a step or a window that has ended, and what was charged since the last one. Charges may
  // come late, during stretches that were not recorded.
  void Book(double duration_ns, double charged_ns, bool recorded);
  // Whether to record the next one.
  bool Pick();
  double share() const { return share_; }

 private:
  double Random();

  double share_ = 0;
  // What may still be spent. It starts as the head start, and grows by the share of all time.
  double credit_ns_ = 0;
  bool head_start_spent_ = false;
  // Fading sums over the recorded stretches.
  double cost_ns_ = 0;
  double time_ns_ = 0;
  double stretches_ = 0;
  uint64_t random_ = 0;
};

}  // namespace ringside::client
