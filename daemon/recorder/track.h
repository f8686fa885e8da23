// What the recorder holds of one process. The recorder's lock guards it.
#pragma once

#include <chrono>
#include <deque>
#include <memory>
#include <optional>

#include "daemon/recorder/slowest.h"
#include "daemon/recorder/timeline.h"

namespace ringside::recorder {

class Track {
 public:
  using Clock = std::chrono::steady_clock;

  // How long events stay behind a process's latest, and a process after its end, room permitting.
  static constexpr std::chrono::seconds kKeep{60};

  explicit Track(const model::Source& source);

  // Returns whether the batch had anything for a timeline.
  bool Add(const model::Source& source, const model::EventBatch& batch, Clock::time_point now);
  // Takes over what may have changed about the process. Returns whether its open spans did.
  bool Describe(const model::Source& source);
  void ForgetOldest();
  void End(Clock::time_point now);

  // With the chunks from number `next` on, which it moves past them.
  Timeline Read(uint64_t& next);
  // With the newest chunks that make up `events`, or all of them.
  Timeline ReadNewest(size_t events);
  Timeline ReadSlowest() const;

  const Timeline& head() const { return head_; }
  Slowest& slowest() { return slowest_; }
  std::optional<Clock::time_point> ended() const { return ended_; }
  size_t bytes() const;

  // What the recorder has charged to the owner.
  size_t charged_bytes = 0;

 private:
  void LearnNames(const model::Source& source);
  void AddSpans(const model::Thread& thread, const model::SpanColumns& spans,
                Clock::time_point now);
  Chunk& OpenChunk(Clock::time_point now);
  void Seal();

  // All but chunks and slowest.
  Timeline head_;
  size_t name_bytes_ = 0;
  // Steps have no name in their events, so they compete under this one.
  std::optional<model::NameId> step_name_;
  Slowest slowest_;

  // Readers share all but the open one, which is the last.
  std::deque<std::shared_ptr<Chunk>> chunks_;
  Chunk* open_ = nullptr;
  // When each chunk began.
  std::deque<Clock::time_point> opened_;
  uint64_t forgotten_chunks_ = 0;
  size_t sealed_bytes_ = 0;
  std::optional<Clock::time_point> ended_;
};

}  // namespace ringside::recorder
