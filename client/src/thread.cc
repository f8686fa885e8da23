#include "client/src/thread.h"

#include <sys/prctl.h>

#include <algorithm>

#include "client/src/state.h"

namespace ringside::client {
namespace {

constexpr uint64_t kFirstRingBytes = 64 << 10;
// Between 50 and 270 ms, by the rate of the clock.
constexpr uint64_t kPollIntervalTicks = 1 << 28;

}  // namespace

bool Thread::Create(Region& region, uint32_t slot_number) {
  std::byte* memory = region.Allocate(sizeof(layout::Slot), Need::kOrdinary);
  const bool defined =
      memory != nullptr &&
      region.Define(layout::DefinitionType::kSlot, Need::kOrdinary, [&](Encoder& encoder) {
        encoder.Struct(layout::SlotDefinition{slot_number, region.OffsetOf(memory)});
      });
  if (!defined) return false;
  region_ = &region;
  slot_ = reinterpret_cast<layout::Slot*>(memory);
  slot_number_ = slot_number;
  shared_head = reinterpret_cast<uint64_t*>(&slot_->head);
  frames = reinterpret_cast<ringside_detail_frame*>(slot_->frames.data());
  paused_origins = reinterpret_cast<const uint32_t*>(&region.Control().paused_origins);
  uses_tsc = Global().clock.Kind() == layout::Clock::kTsc ? 1 : 0;
  // Without a ring the slot still counts.
  StartRing(std::min(kFirstRingBytes, region.SizeBytes() / 64) / sizeof(uint64_t));
  Own();
  return true;
}

bool Thread::TryTake() {
  // Pairs with the store in Release.
  if (!free_.load(std::memory_order_relaxed) || !free_.exchange(false)) return false;
  Own();
  return true;
}

void Thread::Own() {
  tid_ = static_cast<uint32_t>(Syscall(SYS_gettid));
  slot_->tid.store(static_cast<int32_t>(tid_), std::memory_order_relaxed);
  ReadName();
  unannounced_ = true;
  head_limit = head;
  poll_ticks = ringside_detail_ticks(this) + kPollIntervalTicks;
}

void Thread::Release() {
  for (uint32_t index = 0; index < static_cast<uint32_t>(position); ++index) {
    Store(frames[index].start_ticks, layout::Frame::kEnd);
    Store(frames[index].detached, 0);
  }
  position = 0;
  frameless_ = 0;
  Store(busy, 0);
  region_->CountFreeThread();
  free_ = true;
}

void Thread::ReadName() {
  std::array<uint64_t, 2> name = {};
  Syscall(SYS_prctl, PR_GET_NAME, name.data(), 0, 0, 0);
  if (name == name_) return;
  name_ = name;
  slot_->thread_name[0].store(name[0], std::memory_order_relaxed);
  slot_->thread_name[1].store(name[1], std::memory_order_relaxed);
  unannounced_ = true;
  head_limit = head;
}

void Thread::Poll(uint64_t now_ticks) {
  poll_ticks = now_ticks + kPollIntervalTicks;
  ReadName();
  LookForDaemon(*region_);
  // The slow path moves the thread to the next region.
  if (region_->retired) Store(frame_limit, 0);
}

}  // namespace ringside::client
