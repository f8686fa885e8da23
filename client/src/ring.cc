// A thread's ring of events. Writers check head_limit alone; all else happens when they reach it.
#include <algorithm>
#include <bit>

#include "client/src/state.h"
#include "client/src/thread.h"

namespace ringside::client {
namespace {

constexpr uint32_t kMediumRingWords = layout::kMaxRingWords / 8;
// Each waking costs the daemon as much as some ten thousand spans.
constexpr uint32_t kMostWordsUnannounced = layout::kMaxRingWords / 4;
constexpr uint32_t kMostMediumRings = 64;
constexpr uint32_t kMostLargeRings = 8;
// So that threads which record spans cannot leave a large DAG without a ring.
constexpr uint32_t kSpareLargeRings = 4;

}  // namespace

bool Thread::StartRing(uint32_t words) {
  std::byte* memory = region_->Reserve(words * sizeof(uint64_t), Need::kOrdinary);
  const bool defined =
      memory != nullptr &&
      region_->Define(layout::DefinitionType::kRing, Need::kEssential, [&](Encoder& encoder) {
        encoder.Struct(
            layout::RingDefinition{slot_number_, region_->OffsetOf(memory), head, words});
      });
  if (!defined) return false;
  ring_ = cursor = reinterpret_cast<uint64_t*>(memory);
  ring_words_ = words;
  backed_words_ = 0;
  first_position_ = head_limit = head;
  return true;
}

void Thread::GrowRing(size_t record_words) {
  // Each size of ring gets at most a quarter of a small region.
  const auto take = [&](Allowance& rings, uint32_t words, uint64_t most) {
    most = std::min(most, region_->SizeBytes() / 4 / (words * sizeof(uint64_t)));
    return ring_words_ < words && record_words <= words / 2 && rings.Take(1, most) >= 0 &&
           StartRing(words);
  };
  if (take(region_->medium_rings, kMediumRingWords, kMostMediumRings)) return;
  if (record_words > ring_words_ / 2) {
    take(region_->large_rings, layout::kMaxRingWords, kMostLargeRings + kSpareLargeRings);
  } else if (region_->delivered) {
    // On a host with no daemon, it would only hold more that nobody reads.
    take(region_->large_rings, layout::kMaxRingWords, kMostLargeRings);
  }
}

bool Thread::BackRing(uint64_t limit) {
  const auto words =
      static_cast<uint32_t>(std::min<uint64_t>(limit - first_position_, ring_words_));
  if (words <= backed_words_) return true;
  if (!Region::Back(ring_ + backed_words_, (words - backed_words_) * sizeof(uint64_t)))
    return false;
  backed_words_ = words;
  return true;
}

bool Thread::Fit(size_t words) {
  // The daemon has copied what lies before it; pairs with its release.
  const uint64_t read = std::min(slot_->tail.load(std::memory_order_acquire), head);
  const uint64_t unread = head - std::max(read, first_position_) + words;
  if (unread > std::min(ring_words_ / 2, kMostWordsUnannounced) && woken_at_ != read + 1) {
    woken_at_ = read + 1;
    WakeDaemon(*region_);
  }
  if (unread > ring_words_ / 2 && ring_words_ < layout::kMaxRingWords) GrowRing(words);

  const uint64_t end_of_room = std::max(read, first_position_) + ring_words_;
  const uint64_t left_in_lap = ring_ + ring_words_ - cursor;
  const bool wraps = words > left_in_lap;
  const uint64_t start = wraps ? head + left_in_lap : head;
  // A short way at a time, so that a filling ring is noticed in time.
  const uint64_t limit = std::min({end_of_room, start + (wraps ? ring_words_ : left_in_lap),
                                   start + std::max<uint64_t>(words, ring_words_ / 32)});
  if (start + words > limit || !BackRing(limit)) {
    head_limit = head;
    return false;
  }
  head_limit = limit;
  write_limit_ = std::max(write_limit_, head_limit);
  // An exchange keeps the writes that follow behind it; pairs with the reader's check after a copy.
  slot_->write_limit.exchange(write_limit_);
  if (wraps) {
    if (left_in_lap > 0) {
      *cursor = std::bit_cast<uint64_t>(layout::Tag{0, 0, 0, layout::EventType::kPadding});
    }
    head = start;
    cursor = ring_;
  }
  return true;
}

uint64_t* Thread::MakeRoom(size_t words) {
  if (unannounced_) {
    constexpr size_t kWords = sizeof(layout::ThreadRecord) / sizeof(uint64_t);
    if (!Fit(kWords)) return nullptr;
    const layout::ThreadRecord record = {{tid_, 0, 0, layout::EventType::kThread},
                                         std::bit_cast<std::array<char, 16>>(name_)};
    std::memcpy(cursor, &record, sizeof record);
    Commit(kWords);
    unannounced_ = false;
  }
  return Fit(words) ? cursor : nullptr;
}

}  // namespace ringside::client
