// Writes timelines as Chrome trace JSON, piece by piece. docs/traces.md lists its events.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>

#include "daemon/recorder/timeline.h"

namespace ringside::recorder {

// Takes in the events that end at or after `since_ns` and begin before `until_ns`.
struct TraceWindow {
  int64_t since_ns = kBeforeAll;
  int64_t until_ns = INT64_MAX;

  bool Touches(int64_t start_ns, int64_t duration_ns) const {
    return start_ns + duration_ns >= since_ns && start_ns < until_ns;
  }
};

// When the earliest event in the window or open span began, or INT64_MAX.
int64_t FirstStartNs(const Timeline& timeline, const TraceWindow& window);

class ChromeTrace {
 public:
  // Takes the next piece of the file. Returns false if nobody reads it any more.
  using Sink = std::function<bool(std::string piece)>;

  // Times count from `base_ns`: readers hold microseconds as doubles, in which a date has no room
  // for nanoseconds. They drop what begins before it.
  ChromeTrace(int64_t base_ns, TraceWindow window, Sink sink);
  ~ChromeTrace();

  // A process may come again, with later events.
  void AddEvents(const Timeline& timeline);
  // As spans that begin and never end. At most once for a process.
  void AddOpenSpans(const Timeline& timeline);
  void Finish();

  bool abandoned() const { return abandoned_; }
  uint64_t events() const { return events_; }
  size_t processes() const { return processes_.size(); }

 private:
  class ProcessWriter;

  ProcessWriter& WriterOf(const Timeline& timeline);
  // Begins the next element of the list of events.
  std::string& NextEvent();

  const int64_t base_ns_;
  const TraceWindow window_;
  const Sink sink_;
  std::string out_;
  bool first_event_ = true;
  bool abandoned_ = false;
  uint64_t events_ = 0;
  uint64_t flows_ = 0;
  // By host and Process::id.
  std::map<std::pair<std::string, std::string>, std::unique_ptr<ProcessWriter>> processes_;
  std::set<int64_t> pids_;
};

}  // namespace ringside::recorder
