#include "client/torch/names.h"

#include <array>
#include <atomic>
#include <cstdlib>
#include <cstring>

namespace ringside::torch {
namespace {

// By id, of which the client has no more than this. Untouched pages cost nothing.
constinit std::array<std::atomic<const char*>, 1 << 18> texts_by_id = {};

// Nodes of the autograd graph and Python's functions are not APIs that a job could do without.
bool IsApi(std::string_view name) {
  return name.find("::") != std::string_view::npos &&
         name.find("autograd::") == std::string_view::npos;
}

void Remember(ringside_id id, std::string_view name, ringside_origin origin) {
  constexpr size_t kLongestText = 4096;
  char* text = strndup(name.data(), std::min(name.size(), kLongestText));
  const char* none = nullptr;
  // Publishes the text; pairs with the acquire in TextOf().
  if (!texts_by_id[id].compare_exchange_strong(none, text, std::memory_order_release)) free(text);
  if (origin == RINGSIDE_ORIGIN_OPERATOR && IsApi(name)) {
    ringside_log_usage_once(RINGSIDE_TEXT(name), nullptr, 0);
  }
}

}  // namespace

ringside_id Intern(std::string_view name, ringside_origin origin) {
  const ringside_id id =
      ringside_intern(RINGSIDE_KIND_SPAN, origin, RINGSIDE_TEXT(name), nullptr, 0);
  if (id != 0 && id < texts_by_id.size() &&
      texts_by_id[id].load(std::memory_order_relaxed) == nullptr) [[unlikely]] {
    Remember(id, name, origin);
  }
  return id;
}

std::string_view TextOf(ringside_id id) {
  const char* text =
      id < texts_by_id.size() ? texts_by_id[id].load(std::memory_order_acquire) : nullptr;
  return text != nullptr ? text : "";
}

}  // namespace ringside::torch
