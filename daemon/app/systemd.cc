#include "daemon/app/systemd.h"

#include <absl/strings/numbers.h>
#include <fcntl.h>
#include <spdlog/spdlog.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <condition_variable>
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

Systemd::Systemd() {
  if (const std::string address(Variable("NOTIFY_SOCKET")); !address.empty()) {
    manager_ = std::make_unique<Notifier>(address);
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
  if (!manager_) return {.kept = std::move(kept_)};
  return {
      .keep = [this](const std::string& name, int fd) { manager_->Store(name, fd); },
      .release = [this](const std::string& name) { manager_->Remove(name); },
      .kept = std::move(kept_),
  };
}

std::jthread Systemd::Ready(std::function<bool(std::chrono::milliseconds)> is_live) {
  if (!manager_) return {};
  manager_->Tell("READY=1");
  const std::chrono::milliseconds limit(NumberOfVariable("WATCHDOG_USEC") / 1000);
  if (limit.count() <= 0) return {};
  return std::jthread([this, limit, is_live = std::move(is_live)](const std::stop_token& stop) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any stopped;
    while (!stop.stop_requested()) {
      if (is_live(limit)) {
        manager_->Tell("WATCHDOG=1");
      } else {
        spdlog::error("draining or storing has stalled; systemd's watchdog will restart us");
      }
      stopped.wait_for(lock, stop, limit / 4, [] { return false; });
    }
    manager_->Tell("STOPPING=1");
  });
}

}  // namespace ringside::app
