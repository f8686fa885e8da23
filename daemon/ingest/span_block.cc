#include "daemon/ingest/span_block.h"

#include <algorithm>
#include <array>

namespace ringside::ingest {
namespace {

using Short = layout::ShortSpanRecord;
using Lanes = std::array<uint32_t, kSpansInBlock>;

constexpr size_t kShortWords = sizeof(Short) / sizeof(uint64_t);

uint64_t DurationIn(uint64_t tag) { return tag % (1U << Short::kDurationBits); }
uint32_t IdIn(uint64_t tag) { return (tag >> Short::kDurationBits) % (1U << Short::kIdBits); }
uint32_t DepthIn(uint64_t tag) {
  return (tag >> (Short::kDurationBits + Short::kIdBits)) % (1U << Short::kDepthBits);
}

RINGSIDE_VECTORIZED size_t DecodeLanes(const uint64_t* __restrict words, ClockWindow clock,
                                       std::span<const model::NameId> span_names,
                                       int64_t* __restrict starts_ns,
                                       int64_t* __restrict durations_ns,
                                       model::NameId* __restrict names,
                                       uint32_t* __restrict depths) {
  std::array<uint64_t, kSpansInBlock> tags;
  std::array<uint64_t, kSpansInBlock> offsets;
  for (size_t i = 0; i < kSpansInBlock; ++i) {
    tags[i] = words[kShortWords * i];
    offsets[i] = words[(kShortWords * i) + 1] - clock.first_ticks();
    starts_ns[i] = clock.Time(offsets[i]);
    durations_ns[i] = clock.Duration(DurationIn(tags[i]));
  }
  // The producer may change the ring meanwhile, so what is validated below must be the copy.
  std::atomic_signal_fence(std::memory_order_seq_cst);

  const auto flaws_of = [&](size_t i) {
    return ((tags[i] >> 56) ^ static_cast<uint8_t>(layout::EventType::kShortSpan)) |
           (offsets[i] >> 32);
  };
  const auto id_count = static_cast<uint32_t>(span_names.size());
  Lanes ids;
  uint64_t flaws = 0;
  for (size_t i = 0; i < kSpansInBlock; ++i) {
    // No name has id 0.
    ids[i] = IdIn(tags[i]) < id_count ? IdIn(tags[i]) : 0;
    depths[i] = DepthIn(tags[i]);
    flaws |= flaws_of(i);
  }
  model::NameId name_bits = 0;
#pragma GCC unroll 8
  for (size_t i = 0; i < kSpansInBlock; ++i) name_bits |= names[i] = span_names[ids[i]];
  if (flaws == 0 && name_bits != Catalog::kNoSpan) return kSpansInBlock;

  size_t sound = 0;
  while (sound < kSpansInBlock && flaws_of(sound) == 0 && names[sound] != Catalog::kNoSpan) ++sound;
  return sound;
}

}  // namespace

layout::SpanRecord Widen(const layout::ShortSpanRecord& span) {
  return {{IdIn(span.tag), static_cast<uint16_t>(DepthIn(span.tag)), 0, layout::EventType::kSpan},
          span.start,
          DurationIn(span.tag)};
}

size_t DecodeSpanBlock(const std::atomic<uint64_t>* words, Feed& feed, size_t place) {
  constexpr size_t kBlockWords = kSpansInBlock * kShortWords;
  constexpr size_t kLineWords = 8;
#pragma GCC unroll 16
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
