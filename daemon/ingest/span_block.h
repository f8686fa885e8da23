// Decodes consecutive spans of a ring several at a time. Nearly all records of a busy process are
// such spans.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "daemon/ingest/feed.h"

namespace ringside::ingest {

inline constexpr size_t kSpansInBlock = 64;

// From the low 16 bits, which are a layout::Tag's depth.
inline uint32_t DepthOf(uint32_t bits) {
  // Each kDetached is the largest of its type, so wrapping round turns one into the other.
  static_assert(layout::kDetached == UINT16_MAX && model::SpanEvent::kDetached == UINT32_MAX);
  return ((bits + 1) & UINT16_MAX) - 1;
}

// Takes the next kSpansInBlock records for spans, and overwrites as many of the batch's from
// `place` on. Returns how many came before the first that is something else, malformed, not in
// ticks, or far in time from the first.
size_t DecodeSpanBlock(const std::atomic<uint64_t>* words, Feed& feed, size_t place);

}  // namespace ringside::ingest
