#include "daemon/ingest/clock.h"

#include <array>
#include <chrono>
#include <cmath>
#include <thread>

namespace ringside::ingest {
namespace {

template <typename Clock>
int64_t NanosecondsOn() {
  return std::chrono::nanoseconds(Clock::now().time_since_epoch()).count();
}

// Where there is no time-stamp counter, no honest producer claims one.
uint64_t CounterTicks() {
#ifdef __x86_64__
  __builtin_ia32_lfence();
  return __builtin_ia32_rdtsc();
#else
  return MonotonicNs();
#endif
}

}  // namespace

int64_t WallNs() { return NanosecondsOn<std::chrono::system_clock>(); }

int64_t MonotonicNs() { return NanosecondsOn<std::chrono::steady_clock>(); }

HostClock::HostClock() : first_(ReadPrecisely()), last_(first_) {}

HostClock::Reading HostClock::Read() {
  // The tightest of a few, since any one may be interrupted.
  Reading best{};
  uint64_t best_width = UINT64_MAX;
  for (int attempt = 0; attempt < 3; ++attempt) {
    const uint64_t before = CounterTicks();
    const int64_t monotonic_ns = MonotonicNs();
    if (const uint64_t width = CounterTicks() - before; width < best_width) {
      best_width = width;
      best = {before + (width / 2), monotonic_ns};
    }
  }
  return best;
}

// Readings scatter round a line, so their mean is closer to it than any one.
HostClock::Reading HostClock::ReadPrecisely() {
  constexpr int kReadings = 32;
  const Reading base = Read();
  Reading sum{};
  for (int i = 0; i < kReadings; ++i) {
    const Reading reading = Read();
    sum.ticks += reading.ticks - base.ticks;
    sum.monotonic_ns += reading.monotonic_ns - base.monotonic_ns;
  }
  return {base.ticks + (sum.ticks / kReadings), base.monotonic_ns + (sum.monotonic_ns / kReadings)};
}

double HostClock::NsPerTick() {
  constexpr int64_t kShortestBaselineNs = 2'000'000;
  constexpr int64_t kSettledBaselineNs = 10'000'000'000;
  const int64_t age_ns = MonotonicNs() - first_.monotonic_ns;
  const int64_t baseline_ns = last_.monotonic_ns - first_.monotonic_ns;
  if (baseline_ns >= kSettledBaselineNs || age_ns < 2 * baseline_ns) return ns_per_tick_;
  std::this_thread::sleep_for(std::chrono::nanoseconds(kShortestBaselineNs - age_ns));
  const Reading now = ReadPrecisely();
  const double measured = static_cast<double>(now.monotonic_ns - first_.monotonic_ns) /
                          static_cast<double>(now.ticks - first_.ticks);
  // A suspend in between moves the one clock and not the other.
  if (ns_per_tick_ == 0 || std::abs((measured / ns_per_tick_) - 1) < 1e-3) ns_per_tick_ = measured;
  last_ = now;
  return ns_per_tick_;
}

SourceClock::SourceClock(HostClock& host, layout::Clock kind, HostClock::Reading start)
    : uses_counter_(kind == layout::Clock::kTsc),
      scale_(std::llround((uses_counter_ ? std::clamp(host.NsPerTick(), 0.01, 2.0) : 1.0) * kOne)) {
  const HostClock::Reading now = Now();
  wall_offset_ns_ = WallNs() - MonotonicNs();
  origin_ticks_ = now.ticks;
  origin_ns_ = now.monotonic_ns + wall_offset_ns_;

  // The counter is the same in every time namespace. What drift can explain is no offset.
  const int64_t started_ns = Time(start.ticks);
  const int64_t offset_ns = Bounded(start.monotonic_ns) - (started_ns - wall_offset_ns_);
  const int64_t drift_ns = 1'000'000'000 + (std::abs(origin_ns_ - started_ns) / 1000);
  if (uses_counter_ && std::abs(offset_ns) > drift_ns) namespace_offset_ns_ = offset_ns;
  monotonic_offset_ns_ = wall_offset_ns_ - namespace_offset_ns_;
}

HostClock::Reading SourceClock::Now() const {
  if (uses_counter_) return HostClock::Read();
  const int64_t now_ns = MonotonicNs();
  return {static_cast<uint64_t>(now_ns), now_ns};
}

int64_t SourceClock::Update() {
  // Each correction is a small jump among the events, so there should be few.
  constexpr int64_t kMostDriftFromWallNs = 50'000'000;
  constexpr int64_t kMostDriftBetweenUnitsNs = 5'000;
  const HostClock::Reading now = Now();
  if (std::abs(Time(now.ticks) - (now.monotonic_ns + wall_offset_ns_)) > kMostDriftFromWallNs) {
    origin_ticks_ = now.ticks;
    origin_ns_ = now.monotonic_ns + wall_offset_ns_;
  }
  const int64_t now_ns = Time(now.ticks);
  const int64_t offset_ns = now_ns - now.monotonic_ns - namespace_offset_ns_;
  if (std::abs(offset_ns - monotonic_offset_ns_) > kMostDriftBetweenUnitsNs) {
    monotonic_offset_ns_ = offset_ns;
  }
  return now_ns;
}

uint64_t SourceClock::TicksAfter(int64_t from_now_ns) const {
  return Now().ticks + static_cast<uint64_t>(Wide(from_now_ns) * kOne / scale_);
}

}  // namespace ringside::ingest
