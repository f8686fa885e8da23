#include "client/src/clock.h"

#include <ringside/hooks.h>

#include <array>

#include "client/src/state.h"
#include "client/src/system.h"

namespace ringside::client {

int64_t NowNs(clockid_t clock) {
  const KeepErrno keep;
  timespec now = {};
  clock_gettime(clock, &now);
  return now.tv_sec * 1'000'000'000 + now.tv_nsec;
}

Clock::Choice Clock::Choose() {
  Choice choice = Choice::kMonotonic;
#if defined(__x86_64__)
  std::array<char, 16> buffer;
  if (Environment("RINGSIDE_CLOCK") != "monotonic" &&
      ReadStart("/sys/devices/system/clocksource/clocksource0/current_clocksource", buffer) ==
          "tsc\n") {
    choice = Choice::kTsc;
  }
#endif
  Choice earlier = Choice::kNone;
  if (!choice_.compare_exchange_strong(earlier, choice)) return earlier;
  origin_ = Now();
  has_origin_ = true;
  return choice;
}

Moment Clock::Now() {
  if (Kind() == layout::Clock::kMonotonic) {
    const int64_t now_ns = NowNs();
    return {static_cast<uint64_t>(now_ns), now_ns};
  }
  // The narrowest of a few brackets, as the thread may be interrupted inside one.
  Moment best;
  uint64_t narrowest = UINT64_MAX;
  for (int attempt = 0; attempt < 3; ++attempt) {
    const uint64_t before = Ticks();
    const int64_t now_ns = NowNs();
    const uint64_t width = Ticks() - before;
    if (width <= narrowest) {
      narrowest = width;
      best = {before + width / 2, now_ns};
    }
  }
  return best;
}

double Clock::NsPerTick() {
  constexpr uint64_t kLeastTicks = 200'000;
  constexpr int64_t kSettledNs = 1'000'000'000;
  if (Kind() == layout::Clock::kMonotonic) return 1;
  if (const double known = ns_per_tick_.load(std::memory_order_relaxed); known > 0) return known;
  const Moment origin = has_origin_ ? origin_ : Now();
  Moment now = Now();
  // Only a call within 0.1 ms of the first goes round.
  while (now.ticks - origin.ticks < kLeastTicks) now = Now();
  const int64_t elapsed_ns = now.monotonic_ns - origin.monotonic_ns;
  const double rate =
      static_cast<double>(elapsed_ns) / static_cast<double>(now.ticks - origin.ticks);
  if (elapsed_ns >= kSettledNs) ns_per_tick_.store(rate, std::memory_order_relaxed);
  return rate;
}

extern "C" {

RINGSIDE_API uint64_t ringside_ticks() { return Global().clock.Ticks(); }

RINGSIDE_API double ringside_ns_per_tick() { return Global().clock.NsPerTick(); }

RINGSIDE_API int64_t ringside_ticks_to_monotonic_ns(uint64_t ticks) {
  const double rate = Global().clock.NsPerTick();
  const Moment now = Global().clock.Now();
  const auto ahead = static_cast<double>(static_cast<int64_t>(ticks - now.ticks));
  return now.monotonic_ns + static_cast<int64_t>(ahead * rate);
}

}  // extern "C"

}  // namespace ringside::client
