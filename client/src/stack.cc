// A thread's open spans, for all that the inline path leaves: spans that end out of order or on
// other threads, and more of them than there are frames.
//
// S1: the frames only show what is open. Times rest on the span's own fields, so they hold at any
//     depth, and whatever the daemon writes here.
// S2: a frame is known by its start and its id. Other threads only ever swap a start for kClosed.
// S3: frames move only downwards, and are at their new place before they leave the old one.
#include <algorithm>

#include "client/src/thread.h"

namespace ringside::client {
namespace {

constexpr uint64_t kOneLevel = uint64_t{1} << 32;

bool IsOpen(const ringside_detail_frame& frame) {
  return Load(frame.start_ticks) > layout::Frame::kClosed;
}

bool CountsAsFrameless(const ringside_span& span) {
  return (span.position & (kSpanFrameless | kSpanDetached)) == kSpanFrameless;
}

}  // namespace

void Thread::Open(ringside_span& span, bool detached) {
  if (Load(frame_limit) == 0) {
    // Pairs with the store in CloseFromElsewhere.
    __atomic_exchange_n(&frame_limit, layout::kMaxFrames, __ATOMIC_SEQ_CST);
    Tidy();
  }
  if (static_cast<uint32_t>(position) == layout::kMaxFrames && has_gaps_) Compact();

  const auto index = static_cast<uint32_t>(position);
  if (index < layout::kMaxFrames) {
    Store(frames[index].detached, detached);
    ringside_detail_push(this, &span, position);
    if (detached) position -= kOneLevel;
  } else {
    span = {this, span.entry, ringside_detail_ticks(this), self_ticks, position | kSpanFrameless,
            0,    span.id};
    if (!detached) {
      ++frameless_;
      position += kOneLevel;
    }
  }
  if (detached) span.position |= kSpanDetached;
}

// Searches downwards from where the span began (S3). Returns -1 if it has no frame.
int Thread::FindFrame(const ringside_span& span, int below) const {
  int index = std::min<int64_t>(static_cast<uint32_t>(span.position), below - 1);
  while (index >= 0 &&
         (__atomic_load_n(&frames[index].start_ticks, __ATOMIC_ACQUIRE) != span.start_ticks ||
          Load(frames[index].id) != span.id)) {
    --index;
  }
  return index;
}

bool Thread::Close(const ringside_span& span) {
  if ((span.position & kSpanFrameless) != 0) {
    if (!CountsAsFrameless(span)) return false;
    // The count is 0 if the span comes from the slot's last owner.
    if (frameless_ > 0 && position >= kOneLevel) {
      --frameless_;
      position -= kOneLevel;
    }
    return true;
  }
  const auto top = static_cast<int>(static_cast<uint32_t>(position));
  const int index = FindFrame(span, top);
  if (index < 0) return false;
  const bool nested = Load(frames[index].detached) == 0;
  Store(frames[index].start_ticks, layout::Frame::kClosed);
  if (nested && index + 1 == top && position == span.position + RINGSIDE_DETAIL_NEST &&
      !has_gaps_) {
    Store(frames[index].start_ticks, layout::Frame::kEnd);
    position = span.position;
    return true;
  }
  if (nested) {
    // What is still open inside it has outlived its parent.
    for (int above = index + 1; above < top; ++above) Store(frames[above].detached, 1);
  }
  Tidy();
  return nested;
}

void Thread::CloseFromElsewhere(const ringside_span& span) {
  if (CountsAsFrameless(span)) {
    --frameless_;
  } else if ((span.position & kSpanFrameless) == 0) {
    // A failed swap means that the frame has just moved down.
    for (int index = FindFrame(span, layout::kMaxFrames); index >= 0;
         index = FindFrame(span, index)) {
      uint64_t start = span.start_ticks;
      if (__atomic_compare_exchange_n(&frames[index].start_ticks, &start, layout::Frame::kClosed,
                                      false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)) {
        break;
      }
    }
  }
  // Has the owner tidy up before it begins its next span.
  __atomic_store_n(&frame_limit, 0, __ATOMIC_SEQ_CST);
}

// Drops the closed frames on top, and counts the depth anew.
void Thread::Tidy() {
  auto top = static_cast<uint32_t>(position);
  for (; top > 0 && !IsOpen(frames[top - 1]); --top) {
    Store(frames[top - 1].start_ticks, layout::Frame::kEnd);
    Store(frames[top - 1].detached, 0);
  }
  uint64_t depth = std::max(frameless_.load(), 0);
  has_gaps_ = false;
  for (uint32_t index = 0; index < top; ++index) {
    if (!IsOpen(frames[index])) {
      has_gaps_ = true;
    } else if (Load(frames[index].detached) == 0) {
      ++depth;
    }
  }
  position = depth * kOneLevel + top;
}

// Spans that end oldest first would otherwise fill the frames with gaps.
void Thread::Compact() {
  uint32_t kept = 0;
  for (uint32_t index = 0; index < layout::kMaxFrames; ++index) {
    ringside_detail_frame& from = frames[index];
    const uint64_t start = Load(from.start_ticks);
    if (start <= layout::Frame::kClosed) continue;
    ringside_detail_frame& to = frames[kept++];
    if (&to == &from) continue;
    Store(to.id, Load(from.id));
    Store(to.detached, Load(from.detached));
    __atomic_store_n(&to.start_ticks, start, __ATOMIC_SEQ_CST);
    if (__atomic_exchange_n(&from.start_ticks, layout::Frame::kClosed, __ATOMIC_SEQ_CST) != start) {
      // Another thread closed it at its old place.
      Store(to.start_ticks, layout::Frame::kClosed);
    }
  }
  Tidy();
}

}  // namespace ringside::client
