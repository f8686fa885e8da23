#include "daemon/ingest/closer.h"

#include <sys/ioctl.h>
#include <sys/socket.h>

#include <system_error>
#include <thread>

namespace ringside::ingest {

void Closer::Close(model::UniqueFd fd) {
  const std::scoped_lock lock(queue_->mutex);
  queue_->fds.push_back(std::move(fd));
  if (queue_->served) return;
  try {
    std::thread(Serve, queue_).detach();
    queue_->served = true;
  } catch (const std::system_error&) {
    // There is no thread to be had just now. The next call tries again.
    return;
  }
}

void Closer::Hangup(model::UniqueFd socket) {
  if (!socket.valid()) return;
  shutdown(socket.get(), SHUT_RDWR);
  int unread_bytes = 0;
  if (ioctl(socket.get(), FIONREAD, &unread_bytes) != 0 || unread_bytes > 0) {
    Close(std::move(socket));
  }
}

void Closer::Serve(const std::shared_ptr<Queue>& queue) {
  while (true) {
    // Closed after the lock is released.
    model::UniqueFd next;
    const std::scoped_lock lock(queue->mutex);
    queue->served = !queue->fds.empty();
    if (!queue->served) return;
    next = std::move(queue->fds.front());
    queue->fds.pop_front();
  }
}

}  // namespace ringside::ingest
