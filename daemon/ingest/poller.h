// The one place where the accepting thread waits, and likewise the draining thread.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <functional>

#include "daemon/model/unique_fd.h"

namespace ringside::ingest {

class Poller {
 public:
  Poller();
  bool valid() const { return epoll_.valid() && wakeup_.valid(); }

  // Calls `on_readable` from every Wait for as long as `fd` is readable, and perhaps once in vain.
  // Replaces an earlier handler.
  void Watch(int fd, std::function<void()> on_readable);
  // Before `fd` is closed. It may be one that is not watched.
  void Forget(int fd);

  // Handles a bounded number of descriptors, in turn. A negative timeout is none. Calls `on_woken`
  // when the waiting is over.
  void Wait(int timeout_ms, const std::function<void()>& on_woken);
  // Ends the present or the next Wait. For any thread.
  void Wake() const;

 private:
  model::UniqueFd epoll_;
  model::UniqueFd wakeup_;
  absl::flat_hash_map<int, std::function<void()>> handlers_;
};

}  // namespace ringside::ingest
