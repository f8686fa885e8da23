// The right to write to a slot, for the length of one record.
#pragma once

#include <ringside/hooks.h>

#include <cstdint>
#include <string_view>

#include "client/src/state.h"
#include "client/src/thread.h"

namespace ringside::client {

// The calling thread's slot, which it gets at its first call. Null where there is none.
inline Thread* CurrentThread() {
  auto* thread = static_cast<Thread*>(ringside_detail_thread_v1);
  const Region* region = thread->OwnRegion();
  const bool usable = region != nullptr && !region->retired.load(std::memory_order_relaxed);
  return usable ? thread : AttachThread();
}

// A signal handler that interrupts its thread in mid-write borrows another slot, so it loses
// nothing.
class Writer {
 public:
  Writer() : thread_(CurrentThread()) {
    if (thread_ == nullptr || Load(thread_->busy) != 0) Borrow();
    if (thread_ != nullptr) ringside_detail_set_busy(thread_, 1);
  }
  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;
  ~Writer() {
    if (thread_ == nullptr) return;
    if (borrowed_) {
      thread_->Release();
      return;
    }
    if (Now() >= thread_->poll_ticks) thread_->Poll(Now());
    ringside_detail_set_busy(thread_, 0);
  }

  // False where the record cannot be made. That has been counted.
  explicit operator bool() const { return thread_ != nullptr; }
  Thread* operator->() const { return thread_; }
  bool IsOwnerOf(const ringside_span& span) const { return span.thread == thread_ && !borrowed_; }

  // The clock, read once.
  uint64_t Now() {
    if (now_ticks_ == 0) now_ticks_ = ringside_detail_ticks(thread_);
    return now_ticks_;
  }
  void SetNow(uint64_t now_ticks) { now_ticks_ = now_ticks; }

  // Counts one occurrence of `id`, which may change to that of the overflow row. If it returns
  // true, an event or CountUnringed must follow.
  bool Count(uint32_t& id, uint64_t first, uint64_t second, uint64_t third) {
    Entry* entry = thread_->EntryFor(id);
    if (entry != nullptr) ringside_detail_count(entry, first, second, third);
    return entry != nullptr;
  }

  // The same for what has no event.
  void CountUnringed(uint32_t id, uint64_t first = 0, uint64_t second = 0, uint64_t third = 0) {
    if (Count(id, first, second, third)) thread_->CountUnringed();
  }

  void CountLoss(ringside_loss loss, std::string_view reason, std::string_view affects,
                 uint64_t count = 1);

 private:
  void Borrow();

  Thread* thread_;
  bool borrowed_ = false;
  uint64_t now_ticks_ = 0;
};

// For callers that hold no Writer.
void CountLoss(ringside_loss loss, std::string_view reason, std::string_view affects,
               uint64_t count = 1);

// Whether a record is to be left out. A process that the daemon has paused still looks for the next
// daemon, which alone could resume it.
inline bool Skips(layout::Origin origin) {
  if (!Enabled() || RINGSIDE_DETAIL_OFF() != 0) return true;
  if (!Paused(origin)) return false;
  const Writer polls;
  return true;
}

// A stretch of time in either unit, as the ledger and the ring want it.
struct Interval {
  uint64_t start;
  uint64_t end;
  ringside_unit unit;

  // Explicit times are signed.
  bool IsValid() const {
    return static_cast<int64_t>(end) >= static_cast<int64_t>(start) && Duration() >> 63 == 0;
  }
  uint64_t Duration() const { return end - start; }
  uint64_t Ticks() const { return unit == RINGSIDE_IN_NS ? 0 : Duration(); }
  uint64_t Ns() const { return unit == RINGSIDE_IN_NS ? Duration() : 0; }
  uint8_t Flags() const { return unit == RINGSIDE_IN_NS ? layout::kInNanoseconds : 0; }
};

}  // namespace ringside::client
