#include "daemon/app/notifier.h"

#include <fcntl.h>
#include <spdlog/spdlog.h>
#include <unistd.h>

#include <algorithm>
#include <cstddef>
#include <cstring>

#include "daemon/cli/error.h"
#include "daemon/cli/folders.h"

namespace ringside::app {
namespace {

// A memfd has no hang-up to poll for.
std::string StoringText(const std::string& name) { return "FDSTORE=1\nFDPOLL=0\nFDNAME=" + name; }

void WarnOfUntold(const std::string& text) {
  const char* cause = std::strerror(errno);
  spdlog::warn("cannot tell systemd {}: {}", text.substr(0, text.find('\n')), cause);
}

}  // namespace

Notifier::Notifier(const std::string& address)
    : address_(cli::SocketAddress(address)),
      address_size_(offsetof(sockaddr_un, sun_path) + address.size()),
      socket_(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0)) {
  if (!socket_.valid()) throw cli::SystemError("cannot make a socket to notify systemd");
  if (address.starts_with('@')) address_.sun_path[0] = '\0';
  const timeval patience{.tv_sec = 1};
  setsockopt(socket_.get(), SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
  thread_ = std::thread([this] { SendQueued(); });
}

Notifier::~Notifier() {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_one();
  thread_.join();
}

void Notifier::Tell(const std::string& state) {
  const std::scoped_lock lock(mutex_);
  Post(state, -1);
}

void Notifier::Store(const std::string& name, int fd) {
  const std::scoped_lock lock(mutex_);
  Post(StoringText(name), fd);
}

void Notifier::Remove(const std::string& name) {
  const std::scoped_lock lock(mutex_);
  // The two cancel out, so the queue never outgrows the store.
  const auto storing = std::ranges::find(queue_, StoringText(name), &Message::text);
  if (storing != queue_.end()) {
    queue_.erase(storing);
  } else {
    Post("FDSTOREREMOVE=1\nFDNAME=" + name, -1);
  }
}

void Notifier::Post(std::string text, int fd) {
  if (queue_.empty() && !sending_ && TrySend(text, fd, MSG_DONTWAIT)) return;
  model::UniqueFd copy(fd < 0 ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, 0));
  if (fd >= 0 && !copy.valid()) return WarnOfUntold(text);
  queue_.push_back({std::move(text), std::move(copy)});
  changed_.notify_one();
}

void Notifier::SendQueued() {
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [this] { return stopping_ || !queue_.empty(); });
    if (queue_.empty()) return;
    Message next = std::move(queue_.front());
    queue_.pop_front();
    sending_ = true;
    lock.unlock();
    const bool sent = TrySend(next.text, next.fd.get(), 0);
    lock.lock();
    sending_ = false;
    if (sent) continue;
    if (stopping_) return WarnOfUntold(next.text);
    queue_.push_front(std::move(next));
  }
}

bool Notifier::TrySend(const std::string& text, int fd, int flags) const {
  sockaddr_un address = address_;
  iovec bytes{const_cast<char*>(text.data()), text.size()};
  msghdr header{
      .msg_name = &address, .msg_namelen = address_size_, .msg_iov = &bytes, .msg_iovlen = 1};
  alignas(cmsghdr) char control[CMSG_SPACE(sizeof fd)] = {};
  if (fd >= 0) {
    header.msg_control = control;
    header.msg_controllen = sizeof control;
    cmsghdr* rights = CMSG_FIRSTHDR(&header);
    *rights = {.cmsg_len = CMSG_LEN(sizeof fd), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    std::memcpy(CMSG_DATA(rights), &fd, sizeof fd);
  }
  if (TEMP_FAILURE_RETRY(sendmsg(socket_.get(), &header, flags | MSG_NOSIGNAL)) >= 0) return true;
  if (errno == EAGAIN) return false;
  WarnOfUntold(text);
  return true;
}

}  // namespace ringside::app
