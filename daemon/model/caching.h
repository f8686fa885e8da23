// When a table that is indexed by name is worth fetching ahead.
#pragma once

#include <cstddef>

namespace ringside::model {

// With more names, a loop over a batch would wait for one cache miss after another. A short loop
// that only fetches goes first then, so that the misses overlap.
inline constexpr size_t kCachedNames = 2048;

// A real load, since a processor may drop prefetches that come in a dense run.
template <typename T>
void Fetch(const T& object) {
  [[maybe_unused]] const char first = *reinterpret_cast<const volatile char*>(&object);
}

}  // namespace ringside::model
