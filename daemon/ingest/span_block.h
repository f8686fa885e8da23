// Decodes a ring's short span records, singly or several at a time. Nearly all records of a busy
// process are of this kind.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "daemon/ingest/feed.h"

namespace ringside::ingest {

inline constexpr size_t kSpansInBlock = 64;

layout::SpanRecord Widen(const layout::ShortSpanRecord& span);

// Takes the next kSpansInBlock records for short spans, and overwrites as many of the batch's spans
// from `place` on. Returns how many came before the first that is something else, malformed, or far
// in time from the first.
size_t DecodeSpanBlock(const std::atomic<uint64_t>* words, Feed& feed, size_t place);

}  // namespace ringside::ingest
