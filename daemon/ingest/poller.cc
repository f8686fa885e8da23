#include "daemon/ingest/poller.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>

#include <array>

namespace ringside::ingest {

Poller::Poller()
    : epoll_(epoll_create1(EPOLL_CLOEXEC)), wakeup_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  Watch(wakeup_.get(), [this] {
    eventfd_t count = 0;
    eventfd_read(wakeup_.get(), &count);
  });
}

void Poller::Watch(int fd, std::function<void()> on_readable) {
  if (!handlers_.insert_or_assign(fd, std::move(on_readable)).second) return;
  // Should this fail, every round of flushes still looks at each connection and process.
  epoll_event event = {.events = EPOLLIN, .data = {.fd = fd}};
  epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, fd, &event);
}

void Poller::Forget(int fd) {
  if (handlers_.erase(fd) != 0) epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, fd, nullptr);
}

void Poller::Wait(int timeout_ms, const std::function<void()>& on_woken) {
  std::array<epoll_event, 64> events;
  const int count = epoll_wait(epoll_.get(), events.data(), events.size(), timeout_ms);
  on_woken();
  for (int i = 0; i < count; ++i) {
    const auto found = handlers_.find(static_cast<int>(events[i].data.fd));
    if (found == handlers_.end()) continue;
    // A handler may forget itself.
    const std::function<void()> handler = found->second;
    handler();
  }
}

void Poller::Wake() const { eventfd_write(wakeup_.get(), 1); }

}  // namespace ringside::ingest
