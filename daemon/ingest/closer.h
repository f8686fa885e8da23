// Closes descriptors that a producer chose.
#pragma once

#include <deque>
#include <memory>
#include <mutex>

#include "daemon/model/unique_fd.h"

namespace ringside::ingest {

// Closing a lingering socket or a FUSE file blocks for as long as its maker likes. So each user's
// are closed on a thread of their own, which runs only while there are any and is never joined.
class Closer {
 public:
  void Close(model::UniqueFd fd);
  // Closes a connection at once, unless descriptors may still be queued on it.
  void Hangup(model::UniqueFd socket);

 private:
  struct Queue {
    std::mutex mutex;
    std::deque<model::UniqueFd> fds;
    bool served = false;
  };

  static void Serve(const std::shared_ptr<Queue>& queue);

  std::shared_ptr<Queue> queue_ = std::make_shared<Queue>();
};

}  // namespace ringside::ingest
