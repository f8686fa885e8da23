#include "daemon/ingest/span_block.h"

#include <algorithm>
#include <array>
#include <bit>

namespace ringside::ingest {
namespace {

constexpr size_t kSpanWords = sizeof(layout::SpanRecord) / sizeof(uint64_t);
// The upper half of a span's tag, but for its depth.
constexpr uint32_t kPlainSpan = uint32_t{static_cast<uint8_t>(layout::EventType::kSpan)} << 24;
static_assert(std::bit_cast<uint64_t>(layout::Tag{1, 2, 0, layout::EventType::kSpan}) ==
              (uint64_t{kPlainSpan | 2} << 32 | 1));

using Lanes = std::array<uint32_t, kSpansInBlock>;

RINGSIDE_VECTORIZED size_t DecodeLanes(const uint64_t* __restrict words, ClockWindow clock,
                                       std::span<const model::NameId> span_names,
                                       int64_t* __restrict starts_ns,
                                       int64_t* __restrict durations_ns,
                                       model::NameId* __restrict names,
                                       uint32_t* __restrict depths) {
  Lanes ids;
  Lanes kinds;
  Lanes flaws;
  for (size_t i = 0; i < kSpansInBlock; ++i) {
    const uint64_t tag = words[kSpanWords * i];
    const uint64_t offset = words[(kSpanWords * i) + 1] - clock.first_ticks();
    const uint64_t duration = words[(kSpanWords * i) + 2];
    ids[i] = static_cast<uint32_t>(tag);
    kinds[i] = static_cast<uint32_t>(tag >> 32);
    flaws[i] = static_cast<uint32_t>((offset | duration) >> 32);
    starts_ns[i] = clock.Time(static_cast<uint32_t>(offset));
    durations_ns[i] = clock.Duration(static_cast<uint32_t>(duration));
  }
  // The producer may change the ring meanwhile, so what is validated below must be the copy.
  std::atomic_signal_fence(std::memory_order_seq_cst);

  const auto id_count = static_cast<uint32_t>(span_names.size());
  // No name has id 0.
  for (uint32_t& id : ids) id = id < id_count ? id : 0;
#pragma GCC unroll 8
  for (size_t i = 0; i < kSpansInBlock; ++i) names[i] = span_names[ids[i]];

  uint32_t any_flaw = 0;
  for (size_t i = 0; i < kSpansInBlock; ++i) {
    flaws[i] |=
        ((kinds[i] ^ kPlainSpan) >> 16) | static_cast<uint32_t>(names[i] == Catalog::kNoSpan);
    any_flaw |= flaws[i];
    depths[i] = DepthOf(kinds[i]);
  }
  if (any_flaw == 0) return kSpansInBlock;
  return std::ranges::find_if(flaws, std::identity()) - flaws.begin();
}

}  // namespace

size_t DecodeSpanBlock(const std::atomic<uint64_t>* words, Feed& feed, size_t place) {
  constexpr size_t kBlockWords = kSpansInBlock * kSpanWords;
  constexpr size_t kLineWords = 8;
#pragma GCC unroll 24
  for (size_t word = 0; word < kBlockWords; word += kLineWords) {
    __builtin_prefetch(words + (2 * kBlockWords) + word);
  }
  model::SpanColumns& spans = feed.batch.spans;
  return DecodeLanes(reinterpret_cast<const uint64_t*>(words),
                     feed.clock.WindowRound(words[1].load(std::memory_order_relaxed)),
                     feed.catalog.span_names(), &spans.starts_ns[place], &spans.durations_ns[place],
                     &spans.names[place], &spans.depths[place]);
}

}  // namespace ringside::ingest
