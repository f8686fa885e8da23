// What the parts of the collector say to the client, besides records.
#pragma once

#include <ringside/hooks.h>

#include <cstdint>
#include <string>
#include <string_view>

namespace ringside::cuda {

inline void SetFact(std::string_view key, std::string_view value) {
  ringside_set_fact(detail::Text(key), detail::Text(value));
}

inline void SetStatusOn() { SetFact("cuda.status", "on"); }
inline void SetStatusOff(std::string_view reason) { SetFact("cuda.status", reason); }

// `affects` is a kind of row.
inline void CountDropped(const char* reason, const char* affects, uint64_t count) {
  if (count == 0) return;
  ringside_count_loss(RINGSIDE_DROPPED, ringside_str(reason), ringside_str(affects), count);
}

}  // namespace ringside::cuda
