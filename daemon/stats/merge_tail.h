// Keeps a list sorted whose newcomers mostly belong at its end.
#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <vector>

namespace ringside::stats {

// Sorts in what follows the first `sorted` items; equal keys keep their order. Returns the index of
// the first item that may have moved.
template <typename T, typename Key>
size_t MergeTail(std::vector<T>& items, size_t sorted, Key key) {
  if (sorted == items.size()) return sorted;
  const auto earlier = [key](const T& a, const T& b) {
    return std::invoke(key, a) < std::invoke(key, b);
  };
  const auto tail = items.begin() + static_cast<ptrdiff_t>(sorted);
  if (!std::is_sorted(tail, items.end(), earlier)) std::stable_sort(tail, items.end(), earlier);
  const auto first = std::upper_bound(items.begin(), tail, *tail, earlier);
  std::inplace_merge(first, tail, items.end(), earlier);
  return first - items.begin();
}

}  // namespace ringside::stats
