// From producers' ticks and monotonic times to nanoseconds since the Unix epoch.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "client/src/layout/layout.h"

namespace ringside::ingest {

int64_t WallNs();
int64_t MonotonicNs();

// Measures the time-stamp counter against CLOCK_MONOTONIC, ever better as the daemon ages.
class HostClock {
 public:
  struct Reading {
    uint64_t ticks;
    int64_t monotonic_ns;
  };

  HostClock();

  // One moment on both clocks, within some tens of nanoseconds.
  static Reading Read();

  // Good to a few parts per million. Waits out the first few milliseconds of the daemon's life.
  double NsPerTick();

 private:
  static Reading ReadPrecisely();

  Reading first_;
  Reading last_;
  double ns_per_tick_ = 0;
};

// Converts the 2^32 ticks from first_ticks() on, within a nanosecond of the SourceClock that made
// it. It works in doubles, which processors multiply several at a time.
class ClockWindow {
 public:
  // The first tick is `first_fraction` of a nanosecond after `first_ns`.
  ClockWindow(double ns_per_tick, uint64_t first_ticks, int64_t first_ns, double first_fraction)
      : ns_per_tick_(ns_per_tick),
        first_ticks_(first_ticks),
        first_ns_(first_ns),
        // Times are rounded down. The margin keeps a whole number from being a tie.
        time_bias_(first_fraction - 0.5 + 0x1p-16) {}

  uint64_t first_ticks() const { return first_ticks_; }
  int64_t Time(uint64_t offset_ticks) const { return first_ns_ + Scale(offset_ticks, time_bias_); }
  int64_t Duration(uint64_t ticks) const { return Scale(ticks, 0); }

 private:
  // Near kShift, a double's low bits are a whole number. That converts both ways without the
  // instructions that only AVX-512 has.
  int64_t Scale(uint64_t ticks, double bias) const {
    constexpr double kShift = 0x1.8p52;
    constexpr auto kShiftBits = std::bit_cast<uint64_t>(kShift);
    const double exact = std::bit_cast<double>(kShiftBits | (ticks & UINT32_MAX)) - kShift;
    const double shifted = (exact * ns_per_tick_) + bias + kShift;
    return static_cast<int64_t>(std::bit_cast<uint64_t>(shifted) - kShiftBits);
  }

  double ns_per_tick_;
  uint64_t first_ticks_;
  int64_t first_ns_;
  double time_bias_;
};

// One producer's clock. Its rate never changes, so that a name's total agrees with its single
// durations, and a child lies within its parent however far apart the two are read.
class SourceClock {
 public:
  // Times and durations stay below this, so that no sum or difference of two overflows.
  static constexpr int64_t kMostNs = (int64_t{1} << 62) - 1;

  // The start is that of the region, by the producer's own clocks.
  SourceClock(HostClock& host, layout::Clock kind, HostClock::Reading start);

  // Corrects what drift has built up, and returns the present time.
  int64_t Update();

  // One multiplication each, and no check: ticks that are decades out give a wrong time in range.
  int64_t Duration(uint64_t ticks) const {
    const Wide product = Wide{ticks << kWholeBits} * scale_;
    return static_cast<int64_t>((product >> 64) + (static_cast<uint64_t>(product) >> 63));
  }
  int64_t Time(uint64_t ticks) const {
    const SignedWide since = static_cast<int64_t>((ticks - origin_ticks_) << kWholeBits);
    return static_cast<int64_t>((since * static_cast<int64_t>(scale_)) >> 64) + origin_ns_;
  }
  // Reaches as far before `ticks` as after them.
  ClockWindow WindowRound(uint64_t ticks) const {
    const uint64_t first_ticks = ticks - (uint64_t{1} << 31);
    const uint64_t fraction = ((first_ticks - origin_ticks_) * scale_) % kOne;
    return {static_cast<double>(scale_) / kOne, first_ticks, Time(first_ticks),
            static_cast<double>(fraction) / kOne};
  }
  // As Duration, for a sum of any size.
  uint64_t Total(uint64_t ticks) const {
    return static_cast<uint64_t>(((Wide{ticks} * scale_) + (kOne / 2)) / kOne);
  }

  // The same for a record, whose flags tell its unit.
  int64_t Duration(uint64_t duration, uint32_t flags) const {
    if ((flags & layout::kInNanoseconds) == 0) return Duration(duration);
    return static_cast<int64_t>(std::min<uint64_t>(duration, kMostNs));
  }
  int64_t Time(uint64_t time, uint32_t flags) const {
    if ((flags & layout::kInNanoseconds) == 0) return Time(time);
    return Bounded(SignedWide{static_cast<int64_t>(time)} + monotonic_offset_ns_);
  }

  uint64_t TicksAfter(int64_t from_now_ns) const;

 private:
  using Wide = __uint128_t;
  using SignedWide = __int128_t;
  // Of a scale, which is a fixed-point number.
  static constexpr int kWholeBits = 4;
  static constexpr uint64_t kOne = uint64_t{1} << (64 - kWholeBits);

  static int64_t Bounded(SignedWide ns) {
    return static_cast<int64_t>(std::clamp<SignedWide>(ns, 0, kMostNs));
  }

  HostClock::Reading Now() const;

  bool uses_counter_;
  // Nanoseconds for each tick, at most 2.
  uint64_t scale_;
  uint64_t origin_ticks_;
  int64_t origin_ns_;
  // From the daemon's monotonic clock, as the wall clock stood when the producer attached.
  int64_t wall_offset_ns_;
  // The producer's monotonic clock less the daemon's: not 0 in another time namespace.
  int64_t namespace_offset_ns_ = 0;
  // From the producer's monotonic clock.
  int64_t monotonic_offset_ns_;
};

}  // namespace ringside::ingest
