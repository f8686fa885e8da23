// When GPU work was wanted, and when CUPTI was really on.
//
// A graph that runs while CUPTI is off overwrites the end times of its last recorded launch, if
// those have not been read. So in a program with graphs CUPTI lingers: it stays on until the wanted
// work has been read, and what is launched meanwhile is thrown away.
#pragma once

#include <ringside/hooks.h>

#include <cstdint>
#include <vector>

namespace ringside::cuda {

class Schedule {
 public:
  enum class Verdict : uint8_t { kKeep, kUnwanted, kOverwritten };

  Schedule();

  // Returns whether CUPTI is to be on from now.
  bool Follow(bool wanted, bool may_linger);
  // Work that was launched at this time has been read.
  void NoteRead(uint64_t launch_ticks) { read_until_ticks_ = launch_ticks; }

  Verdict Judge(const ringside_gpu_event& event, bool in_graph) const;

 private:
  static constexpr uint64_t kOpen = UINT64_MAX;

  struct Stretch {
    uint64_t from_ticks;
    uint64_t until_ticks = kOpen;
    uint64_t off_ticks = kOpen;
  };

  std::vector<Stretch> stretches_;
  uint64_t read_until_ticks_ = 0;
};

}  // namespace ringside::cuda
