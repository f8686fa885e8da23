// What the recorder knows of one process, as a value that shares its bulk and needs no lock.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "daemon/recorder/chunk.h"

namespace ringside::recorder {

// Kinds of model::State. The content of each is an encoded Timeline.
inline constexpr char kTimelineKind[] = "timeline";
inline constexpr char kSlowestKind[] = "slowest";

// Names by id, in pieces that never change, so that a copy costs little.
class NameTable {
 public:
  void Append(std::vector<model::Name> names);
  size_t size() const { return ends_.empty() ? 0 : ends_.back(); }
  const model::Name& operator[](model::NameId id) const;

 private:
  std::vector<std::shared_ptr<const std::vector<model::Name>>> pieces_;
  // One past the last id of each piece.
  std::vector<size_t> ends_;
};

// The spans that a thread ran inside a slow instance, at any depth.
struct Children {
  // The longest of them, by their start.
  std::vector<Span> spans;
  uint64_t omitted = 0;
  // Whether the recorder could still see all of the instance.
  bool complete = true;
};

// One of the slowest occurrences of a span, a step or GPU work.
struct Instance {
  Span span;
  // Null if it has none.
  std::shared_ptr<const Children> children;
};

struct Timeline {
  // Tells the recordings of one process by successive daemons apart.
  std::string key;
  model::Process process;
  NameTable names;
  std::vector<std::shared_ptr<const model::Dag>> dags;
  // In the order of their arrival.
  std::vector<std::shared_ptr<const Chunk>> chunks;
  // Events that ended up to this time may have been forgotten.
  int64_t forgotten_until_ns = kBeforeAll;
  // The threads that are inside a span.
  std::vector<model::Thread> busy_threads;
  std::vector<Instance> slowest;

  // When the latest event ended or open span began.
  int64_t LastNs() const;
  // About how much memory it keeps in use.
  size_t Bytes() const;
};

}  // namespace ringside::recorder
