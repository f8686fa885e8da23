// This process's environment.
#pragma once

#include <cstdlib>
#include <string_view>

namespace ringside::app {

// Empty if it is not set. Valid until it is set again.
inline std::string_view Variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

}  // namespace ringside::app
