// What the encoder and the decoder of timelines share.
#pragma once

#include <cstdint>

#include "ringside/v1/timeline.pb.h"

namespace ringside::recorder {

using Stored = v1::StoredTimeline;

// Steps between times wrap round rather than overflow.
inline int64_t WrappingAdd(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) + static_cast<uint64_t>(b));
}
inline int64_t WrappingSubtract(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) - static_cast<uint64_t>(b));
}

}  // namespace ringside::recorder
