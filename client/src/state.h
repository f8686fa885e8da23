// All the client's state, by how long it lasts:
//
//   State    the program image: forked children inherit it
//   Life     one process: a forked child sees zeros
//   Region   one piece of shared memory, usually as long as the Life
//   Thread   one slot of a region
//
// Nothing here is ever freed or destroyed, so records made while the process exits are safe.
#pragma once

#include <pthread.h>
#include <ringside/ringside.h>

#include <atomic>
#include <cstdint>

#include "client/src/arena.h"
#include "client/src/clock.h"
#include "client/src/connection.h"
#include "client/src/identity.h"
#include "client/src/layout/layout.h"
#include "client/src/names.h"
#include "client/src/region.h"
#include "client/src/sampler.h"

namespace ringside::client {

// The bits of ringside_detail_off_v1.
inline constexpr uint32_t kDisabled = 1;
inline constexpr uint32_t kPausedByProgram = 2;

struct Life {
  // Differs from that of every ancestor, and is never 0.
  uint32_t Generation();

  std::atomic<uint32_t> generation;
  std::atomic<Region*> region;
  // No region is made before this time, since the system has just refused one.
  std::atomic<int64_t> retry_ns;
  // What was counted while there was no region.
  std::array<std::atomic<uint64_t>, static_cast<size_t>(layout::Shortage::kCount)> shortages;
  // Guards State::connection. Whoever finds it taken goes on without.
  std::atomic<bool> connecting;
  Sampler sampler;
};

struct State {
  std::atomic<bool> configured;
  std::atomic<bool> print_uses;
  std::atomic<bool> exiting;
  // The system refused what a Life needs.
  std::atomic<bool> lifeless;
  std::atomic<Life*> life;
  std::atomic<uint32_t> last_generation;
  // One more than the key whose destructor frees a thread's slot, or 0.
  std::atomic<uint64_t> thread_key;
  Clock clock;
  Arena arena;
  Connection connection;
  Hooks hooks;
  Identity identity;
  Names names;
};

// The dynamic linker gives every copy of the client in a process the same one of these, even across
// RTLD_LOCAL, and never unloads the copy that it came from. Copies of different releases share it
// too, so any change to what it leads to needs a new number in its name.
struct Shared {
  State* state;
  void (*end_thread)(void*);
  // Stands for the Thread of one that has none.
  Thread* no_thread;
};

extern "C" RINGSIDE_API Shared ringside_detail_state_v1;

inline State& Global() { return *ringside_detail_state_v1.state; }

void Configure();

// False under RINGSIDE_DISABLE.
inline bool Enabled() {
  if (!Global().configured.load(std::memory_order_acquire)) Configure();
  return (RINGSIDE_DETAIL_OFF() & kDisabled) == 0;
}

// Made on first use. Null when disabled, or where the system refuses.
Life* CurrentLife();

// The region, if the process has one.
inline Region* CurrentRegion() {
  const Life* life = Global().life.load(std::memory_order_acquire);
  return life != nullptr ? life->region.load(std::memory_order_acquire) : nullptr;
}

// The same, but makes and delivers one if need be.
Region* Attach();

// Gives the calling thread a slot, in place of any that it had. Null where there is none.
Thread* AttachThread();

// Whether the program or the daemon has paused the origin.
inline bool Paused(layout::Origin origin) {
  if (RINGSIDE_DETAIL_OFF() != 0) return true;
  const Region* region = CurrentRegion();
  return region != nullptr && (region->Control().paused_origins.load(std::memory_order_relaxed) >>
                                   static_cast<int>(origin) &
                               1) != 0;
}

inline constexpr int64_t kLookIntervalNs = 1'000'000'000;
void LookForDaemon(Region& region, int64_t interval_ns = kLookIntervalNs);
void WakeDaemon(Region& region);

void CountShortage(layout::Shortage shortage);

}  // namespace ringside::client
