// The private side of a slot: its ledger (ledger.cc), its ring (ring.cc) and its stack of open
// spans (stack.cc). The inline fast path works on the same fields.
//
// T1: only the owner calls these, with `busy` set, unless a comment says otherwise.
#pragma once

#include <ringside/ringside.h>

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "client/src/layout/layout.h"
#include "client/src/region.h"

namespace ringside::client {

using Entry = ringside_detail_entry;

template <typename Word>
Word Load(const Word& place) {
  return __atomic_load_n(&place, __ATOMIC_RELAXED);
}

template <typename Word, typename Value>
void Store(Word& place, Value value) {
  __atomic_store_n(&place, static_cast<Word>(value), __ATOMIC_RELAXED);
}

// The marks in ringside_span::position. Each keeps the span off the fast path.
inline constexpr uint64_t kSpanDetached = uint64_t{1} << 63;
inline constexpr uint64_t kSpanFrameless = uint64_t{1} << 62;
inline constexpr uint64_t kSpanStopped = uint64_t{1} << 61;
inline constexpr uint64_t kSpanMarks = kSpanDetached | kSpanFrameless | kSpanStopped;

class alignas(64) Thread : public ringside_detail_thread {
 public:
  constexpr Thread() : ringside_detail_thread() {}

  // Sets up a new slot, which the caller then owns.
  bool Create(Region& region, uint32_t slot_number);
  // For any thread: becomes the owner if there is none.
  bool TryTake();
  void Release();

  // For any thread. Null in a forked child.
  Region* OwnRegion() const { return region_; }
  uint32_t Tid() const { return tid_; }

  // Does what is due a few times a second: there is no other thread to do it.
  void Poll(uint64_t now_ticks);

  // The entry for `id`, which may change to that of the overflow row. Null counts as a shortage.
  Entry* EntryFor(uint32_t& id) {
    return id < entry_count && entries[id] != nullptr ? entries[id] : AddEntry(id);
  }
  // Announces an update of the ledger that has no event (L4).
  void CountUnringed() {
    // Pairs with the reader's acquire.
    slot_->unringed.store(++unringed_, std::memory_order_release);
  }

  // Room for one record, or null when the ring is full.
  uint64_t* Reserve(size_t words) { return head + words <= head_limit ? cursor : MakeRoom(words); }
  void Commit(size_t words) {
    ringside_detail_prefetch(cursor);
    cursor += words;
    head += words;
    // Publishes the record (L3); pairs with the reader's acquire.
    __atomic_store_n(shared_head, head, __ATOMIC_RELEASE);
  }
  // Publishes the event of the ledger's last update.
  template <typename Record>
  void Emit(const Record& record) {
    constexpr size_t kWords = sizeof record / sizeof(uint64_t);
    if (uint64_t* room = Reserve(kWords)) {
      std::memcpy(room, &record, sizeof record);
      Commit(kWords);
    } else {
      CountUnringed();
    }
  }

  // Starts a span whose entry and id are set.
  void Open(ringside_span& span, bool detached);
  // Takes a span off the stack. Returns whether it was still nested in its parent.
  bool Close(const ringside_span& span);
  // The same for any thread, and for a signal handler.
  void CloseFromElsewhere(const ringside_span& span);

 private:
  void Own();
  void ReadName();

  Entry* AddEntry(uint32_t& id);
  Entry* TryAddEntry(Name& name);
  bool AddLedgerBlock(Need need);
  bool WidenIndex(uint32_t id);

  bool StartRing(uint32_t words);
  void GrowRing(size_t record_words);
  uint64_t* MakeRoom(size_t words);
  bool Fit(size_t words);
  bool BackRing(uint64_t limit);

  int FindFrame(const ringside_span& span, int below) const;
  void Tidy();
  void Compact();

  Region* region_ = nullptr;
  layout::Slot* slot_ = nullptr;
  uint32_t slot_number_ = 0;
  uint32_t tid_ = 0;
  std::array<uint64_t, 2> name_ = {};
  // The ring lacks the ThreadRecord of this owner or name.
  bool unannounced_ = false;
  uint64_t unringed_ = 0;

  Entry* next_entry_ = nullptr;
  Entry* block_end_ = nullptr;
  uint32_t block_entries_ = 0;

  uint32_t ring_words_ = 0;
  // How much of the ring has its pages.
  uint32_t backed_words_ = 0;
  uint64_t* ring_ = nullptr;
  uint64_t first_position_ = 0;
  uint64_t write_limit_ = 0;
  // One more than the tail at which the daemon was last woken.
  uint64_t woken_at_ = 0;

  // Closed frames lie below open ones.
  bool has_gaps_ = false;
  // Nested spans that found no frame.
  std::atomic<int32_t> frameless_;
  std::atomic<bool> free_;
};

static_assert(sizeof(Entry) == sizeof(layout::LedgerEntry));
static_assert(offsetof(Entry, id) == offsetof(layout::LedgerEntry, id));
static_assert(offsetof(Entry, sums) == offsetof(layout::LedgerEntry, sums));
static_assert(sizeof(ringside_detail_frame) == sizeof(layout::Frame));
static_assert(offsetof(ringside_detail_frame, id) == offsetof(layout::Frame, id));
static_assert(RINGSIDE_DETAIL_SPAN_WORDS * sizeof(uint64_t) == sizeof(layout::ShortSpanRecord));
static_assert(RINGSIDE_DETAIL_SPAN_TAG ==
              __builtin_bit_cast(uint64_t, layout::Tag{0, 0, 0, layout::EventType::kShortSpan}));
static_assert(RINGSIDE_DETAIL_DURATION_BITS == layout::ShortSpanRecord::kDurationBits &&
              RINGSIDE_DETAIL_ID_BITS == layout::ShortSpanRecord::kIdBits &&
              RINGSIDE_DETAIL_DEPTH_BITS == layout::ShortSpanRecord::kDepthBits);

}  // namespace ringside::client
