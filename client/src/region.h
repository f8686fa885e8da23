// The shared memory of one process, and the threads that write to it.
//
// R1: this object is private, and a forked child sees zeros in its place and in its Threads'.
// R2: sizes, offsets and pointers come from here, never from the shared memory (L6).
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "client/src/encoder.h"
#include "client/src/layout/layout.h"
#include "client/src/system.h"

namespace ringside::client {

struct Name;
class Thread;

// What is essential may use the last sixteenth of a limit, so that overflow rows and losses fit.
enum class Need : bool { kOrdinary, kEssential };

// A limit that threads draw on together.
class Allowance {
 public:
  // Returns where the amount starts, or -1.
  int64_t Take(uint64_t amount, uint64_t limit, Need need = Need::kEssential);

 private:
  std::atomic<uint64_t> used_;
};

class alignas(64) Region {
 public:
  // Null where the system refuses.
  static Region* Create(uint32_t generation);
  // Only for one that no other thread has seen.
  void Destroy();

  // Differs from that of every other region of this process and its ancestors. 0 after a fork.
  uint32_t Generation() const { return generation_; }
  const layout::RegionId& Id() const { return id_; }
  uint64_t SizeBytes() const { return size_bytes_; }
  uint64_t StartTicks() const { return start_ticks_; }
  const GuardedFd& Memfd() const { return memfd_; }
  layout::Header& Header() const { return *reinterpret_cast<layout::Header*>(base_); }
  layout::Control& Control() const {
    return *reinterpret_cast<layout::Control*>(base_ + layout::kControlOffset);
  }

  // Zeroed and 64-aligned, or null.
  std::byte* Allocate(size_t size_bytes, Need need);
  // The same, but each part must pass Back before it is touched.
  std::byte* Reserve(size_t size_bytes, Need need);
  // Gives the range its pages. Where the kernel will not overcommit and has none to give, touching
  // them would raise SIGBUS.
  static bool Back(void* memory, size_t size_bytes);
  uint32_t OffsetOf(const void* memory) const {
    return static_cast<uint32_t>(static_cast<const std::byte*>(memory) - base_);
  }

  // Publishes what `encode` writes to the Encoder that it is given, if there is room.
  template <typename Encode>
  bool Define(layout::DefinitionType type, Need need, const Encode& encode) {
    Encoder sizer;
    encode(sizer);
    std::byte* body = StartDefinition(type, sizer.Size(), need);
    if (body == nullptr) return false;
    Encoder encoder(body);
    encode(encoder);
    return FinishDefinition(body);
  }

  // Whether the region has the name's definition, now or from before.
  bool Publish(Name& name);

  // A slot that is free, else a new one, else null.
  Thread* TakeThread();
  void CountFreeThread() { ++free_threads_; }

  // No daemon can be given this region any more, so threads should move to a new one.
  std::atomic<bool> retired;
  std::atomic<bool> delivered;
  Allowance ledger_entries;
  Allowance graph_bytes;
  Allowance dag_bytes;
  Allowance medium_rings;
  Allowance large_rings;

 private:
  std::byte* StartDefinition(layout::DefinitionType type, size_t size_bytes, Need need);
  bool FinishDefinition(const std::byte* body);
  Thread* Threads();

  std::byte* base_;
  uint64_t size_bytes_;
  uint64_t start_ticks_;
  uint32_t generation_;
  layout::RegionId id_;
  GuardedFd memfd_;
  Allowance heap_bytes_;
  Allowance definitions_;
  // No directory entry before this one is free.
  std::atomic<uint32_t> first_free_definition_;
  std::atomic<uint32_t> thread_count_;
  std::atomic<int32_t> free_threads_;
};

}  // namespace ringside::client
