#include "daemon/app/systemd.h"

#include <absl/strings/numbers.h>
#include <fcntl.h>
#include <spdlog/spdlog.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <condition_variable>
#include <cstddef>
#include <cstring>
#include <mutex>
#include <sstream>

#include "daemon/app/environment.h"
#include "daemon/cli/error.h"
#include "daemon/cli/folders.h"

namespace ringside::app {
namespace {

constexpr int kFirstPassedFd = 3;

int64_t NumberOfVariable(const char* name) {
  int64_t number = 0;
  return absl::SimpleAtoi(std::string(Variable(name)), &number) ? number : 0;
}

bool IsListener(int fd) {
  int listens = 0;
  socklen_t size = sizeof listens;
  return getsockopt(fd, SOL_SOCKET, SO_ACCEPTCONN, &listens, &size) == 0 && listens != 0;
}

}  // namespace

std::filesystem::path SocketPathOf(int fd) {
  sockaddr_un address{};
  socklen_t size = sizeof address - 1;
  getsockname(fd, reinterpret_cast<sockaddr*>(&address), &size);
  return address.sun_family == AF_UNIX ? address.sun_path : "";
}

Systemd::Systemd() : manager_address_(Variable("NOTIFY_SOCKET")) {
  if (!manager_address_.empty()) {
    manager_ = model::UniqueFd(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
    if (!manager_.valid()) throw cli::SystemError("cannot make a socket to notify systemd");
    // A busy manager is worth a short wait, because a lost message may be a producer's memory.
    const timeval patience{.tv_sec = 1};
    setsockopt(manager_.get(), SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    cli::SocketAddress(manager_address_);  // Throws now, so that Notify never does.
  }
  if (NumberOfVariable("LISTEN_PID") == getpid()) AdoptDescriptors();
}

void Systemd::AdoptDescriptors() {
  std::istringstream names{std::string(Variable("LISTEN_FDNAMES"))};
  const int64_t end = kFirstPassedFd + NumberOfVariable("LISTEN_FDS");
  for (int number = kFirstPassedFd; number < end; ++number) {
    if (fcntl(number, F_SETFD, FD_CLOEXEC) != 0) throw cli::SystemError("LISTEN_FDS is wrong");
    model::UniqueFd fd(number);
    std::string name;
    std::getline(names, name, ':');
    if (!IsListener(number)) {
      kept_.push_back({std::move(name), std::move(fd)});
    } else if (SocketPathOf(number).filename() == cli::kIngestSocket) {
      ingest_listener = std::move(fd);
    } else if (SocketPathOf(number).filename() == cli::kApiSocket) {
      api_listener = std::move(fd);
    } else {
      throw cli::Error("the socket unit passed a socket besides ingest.sock and api.sock");
    }
  }
  if (ingest_listener.valid() != api_listener.valid()) {
    throw cli::Error("the socket unit must pass both ingest.sock and api.sock");
  }
}

ingest::DescriptorKeeper Systemd::TakeKeeper() {
  if (!manager_.valid()) return {.kept = std::move(kept_)};
  return {
      // A memfd has no hang-up to poll for.
      .keep = [this](const std::string& name,
                     int fd) { Notify("FDSTORE=1\nFDPOLL=0\nFDNAME=" + name, fd); },
      .release = [this](const std::string& name) { Notify("FDSTOREREMOVE=1\nFDNAME=" + name); },
      .kept = std::move(kept_),
  };
}

std::jthread Systemd::Ready(std::function<bool(std::chrono::milliseconds)> is_live) {
  Notify("READY=1");
  const std::chrono::milliseconds limit(NumberOfVariable("WATCHDOG_USEC") / 1000);
  if (!manager_.valid() || limit.count() <= 0) return {};
  return std::jthread([this, limit, is_live = std::move(is_live)](const std::stop_token& stop) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any stopped;
    while (!stop.stop_requested()) {
      if (is_live(limit)) {
        Notify("WATCHDOG=1");
      } else {
        spdlog::error("draining or storing has stalled; systemd's watchdog will restart us");
      }
      stopped.wait_for(lock, stop, limit / 4, [] { return false; });
    }
    Notify("STOPPING=1");
  });
}

void Systemd::Notify(std::string_view message, int fd) const {
  if (!manager_.valid()) return;
  sockaddr_un address = cli::SocketAddress(manager_address_);
  if (address.sun_path[0] == '@') address.sun_path[0] = '\0';
  iovec text{const_cast<char*>(message.data()), message.size()};
  msghdr header{
      .msg_name = &address,
      .msg_namelen = socklen_t(offsetof(sockaddr_un, sun_path) + manager_address_.size()),
      .msg_iov = &text,
      .msg_iovlen = 1,
  };
  alignas(cmsghdr) char control[CMSG_SPACE(sizeof fd)] = {};
  if (fd >= 0) {
    header.msg_control = control;
    header.msg_controllen = sizeof control;
    cmsghdr* rights = CMSG_FIRSTHDR(&header);
    *rights = {.cmsg_len = CMSG_LEN(sizeof fd), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    std::memcpy(CMSG_DATA(rights), &fd, sizeof fd);
  }
  if (TEMP_FAILURE_RETRY(sendmsg(manager_.get(), &header, MSG_NOSIGNAL)) < 0) {
    spdlog::warn("cannot tell systemd {}: {}", message.substr(0, message.find('\n')),
                 std::strerror(errno));
  }
}

}  // namespace ringside::app
