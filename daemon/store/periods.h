// The widths of time buckets. All start at multiples of their width from the epoch, so days are
// UTC.
#pragma once

#include <algorithm>
#include <cstdint>

namespace ringside::store {

inline constexpr int64_t kSecondNs = 1'000'000'000;
inline constexpr int64_t kBucketNs = 10 * kSecondNs;
inline constexpr int64_t kMinuteNs = 60 * kSecondNs;
inline constexpr int64_t kHourNs = 60 * kMinuteNs;
inline constexpr int64_t kDayNs = 24 * kHourNs;

// Into the years 1970 to 2116, where no sum of two times overflows.
constexpr int64_t ClampTime(int64_t time_ns) {
  return std::clamp<int64_t>(time_ns, 0, (int64_t{1} << 62) - (2 * kDayNs));
}

// Of the period that holds a clamped time.
constexpr int64_t StartOf(int64_t time_ns, int64_t width_ns) {
  return time_ns - (time_ns % width_ns);
}
constexpr int64_t EndOf(int64_t time_ns, int64_t width_ns) {
  return StartOf(time_ns, width_ns) + width_ns;
}

}  // namespace ringside::store
