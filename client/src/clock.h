// The clock of all records: the time-stamp counter where the kernel trusts it, else
// CLOCK_MONOTONIC.
#pragma once

#include <atomic>
#include <cstdint>
#include <ctime>

#include "client/src/layout/layout.h"

namespace ringside::client {

int64_t NowNs(clockid_t clock = CLOCK_MONOTONIC);

struct Moment {
  uint64_t ticks = 0;
  int64_t monotonic_ns = 0;
};

class Clock {
 public:
  layout::Clock Kind() {
    const Choice choice = choice_.load(std::memory_order_relaxed);
    const bool tsc = (choice != Choice::kNone ? choice : Choose()) == Choice::kTsc;
    return tsc ? layout::Clock::kTsc : layout::Clock::kMonotonic;
  }

  uint64_t Ticks() {
#if defined(__x86_64__)
    if (Kind() == layout::Clock::kTsc) return __builtin_ia32_rdtsc();
#endif
    return NowNs();
  }

  Moment Now();
  double NsPerTick();

 private:
  enum class Choice : uint8_t { kNone, kMonotonic, kTsc };

  Choice Choose();

  std::atomic<Choice> choice_;
  std::atomic<bool> has_origin_;
  Moment origin_;
  // Kept once it rests on a long enough time.
  std::atomic<double> ns_per_tick_;
};

}  // namespace ringside::client
