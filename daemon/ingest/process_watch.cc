#include "daemon/ingest/process_watch.h"

#include <absl/strings/str_cat.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include <cerrno>
#include <csignal>
#include <fstream>
#include <string>

namespace ringside::ingest {
namespace {

// Newer than the oldest headers that we build with. They are the same on x86-64 and aarch64.
constexpr int kPeerPidfdOption = 77;
constexpr int kPidfdOpenCall = 434;

}  // namespace

ProcessWatch::ProcessWatch(pid_t pid, int socket) : pid_(pid) {
  int pidfd = -1;
  socklen_t size = sizeof(pidfd);
  if (getsockopt(socket, SOL_SOCKET, kPeerPidfdOption, &pidfd, &size) != 0) {
    gone_ = errno == ESRCH;
    // If the pid has been reused, the region is merely held for longer than it need be.
    pidfd = gone_ || pid == 0 ? -1 : static_cast<int>(syscall(kPidfdOpenCall, pid, 0));
  }
  pidfd_ = model::UniqueFd(pidfd);
}

bool ProcessWatch::HasEnded() const {
  if (pidfd_.valid()) {
    pollfd ended = {.fd = pidfd_.get(), .events = POLLIN};
    return poll(&ended, 1, 0) > 0;
  }
  return gone_ || (pid_ != 0 && kill(pid_, 0) != 0 && errno == ESRCH);
}

std::optional<CpuTimes> ReadCpuTimes(pid_t pid) {
  CpuTimes times;
  std::ifstream file(absl::StrCat("/proc/", pid, "/schedstat"));
  if (!(file >> times.running_ns >> times.waiting_ns) || times.running_ns == 0) return std::nullopt;
  return times;
}

bool IsStopped(pid_t pid) {
  std::string line;
  std::getline(std::ifstream(absl::StrCat("/proc/", pid, "/stat")), line, '\0');
  // The state follows the name, which is in parentheses and may hold anything.
  const std::string_view state = std::string_view(line).substr(line.rfind(')') + 1);
  return state.starts_with(" T") || state.starts_with(" t");
}

}  // namespace ringside::ingest
