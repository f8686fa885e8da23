// Whose data something is, and how series of one name are told apart.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace ringside::model {

struct Scope {
  // A user name, or the number of a user that has none.
  std::string owner;
  std::string host;
  // The name that stays the same from launch to launch.
  std::string job;
  // One launch, with all its processes on all its hosts.
  std::string run;
  std::optional<int32_t> rank;

  auto operator<=>(const Scope&) const = default;
};

// Keys and values, sorted by key.
using Attributes = std::vector<std::pair<std::string, std::string>>;

// The value of `key`, or empty text.
inline std::string_view AttributeOf(const Attributes& attributes, std::string_view key) {
  for (const auto& [candidate, value] : attributes) {
    if (candidate == key) return value;
  }
  return {};
}

}  // namespace ringside::model
