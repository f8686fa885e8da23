// What tests can do to the stand-in for CUPTI, and learn from it.
#pragma once

#include <cstdint>

struct FakeCuptiCounts {
  // Calls that change something or flush.
  uint64_t changes;
  uint64_t call_records;
  uint64_t most_device_buffers;
};

extern "C" {
FakeCuptiCounts FakeCuptiCount();
// The records of the next `count` pieces of work find no room.
void FakeCuptiDrop(uint64_t count);
// By a way that nobody can watch.
void FakeCuptiSetClock(uint64_t (*clock)());
// Moves CUPTI's default clock, as setting the date does.
void FakeCuptiJumpWallClock(int64_t seconds);
}
