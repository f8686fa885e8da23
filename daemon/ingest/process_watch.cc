#include "daemon/ingest/process_watch.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <fstream>
#include <string>
#include <vector>

namespace ringside::ingest {
namespace {

// Newer than the oldest headers that we build with. They are the same on x86-64 and aarch64.
constexpr int kPeerPidfdOption = 77;
constexpr int kPidfdOpenCall = 434;

// The first version of the kernel's pidfd_info.
struct PidfdInfo {
  static constexpr uint64_t kExit = 1 << 3;

  uint64_t mask = kExit;
  std::array<uint32_t, 13> ids = {};
  int32_t wait_status = 0;
};
constexpr auto kPidfdInfoRequest = _IOWR(0xff, 11, PidfdInfo);

// Those of /proc/PID/stat from the third on. They follow the name, which may hold anything.
std::vector<std::string> StatFields(pid_t pid) {
  std::string line;
  std::getline(std::ifstream(absl::StrCat("/proc/", pid, "/stat")), line, '\0');
  return absl::StrSplit(line.substr(line.rfind(')') + 1), ' ', absl::SkipEmpty());
}

uint64_t StartTicksOf(const std::vector<std::string>& stat_fields) {
  constexpr size_t kStartField = 22 - 3;
  uint64_t ticks = 0;
  return stat_fields.size() > kStartField && absl::SimpleAtoi(stat_fields[kStartField], &ticks)
             ? ticks
             : 0;
}

bool IsUnused(pid_t pid) { return pid != 0 && kill(pid, 0) != 0 && errno == ESRCH; }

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
  return gone_ || IsUnused(pid_);
}

std::optional<int> ProcessWatch::WaitStatus(uid_t owner) const {
  const auto of_reaped = [this]() -> std::optional<int> {
    PidfdInfo info;
    if (ioctl(fd(), kPidfdInfoRequest, &info) != 0 || (info.mask & PidfdInfo::kExit) == 0)
      return {};
    return info.wait_status;
  };
  if (const std::optional<int> status = of_reaped()) return status;

  constexpr size_t kStatusField = 52 - 3;
  const std::vector<std::string> fields = StatFields(pid_);
  // The field reads 0 for another user's process, unless the daemon may trace it.
  if (int status = 0; fields.size() > kStatusField && fields[0] == "Z" &&
                      absl::SimpleAtoi(fields[kStatusField], &status) &&
                      (status != 0 || owner == geteuid())) {
    return status;
  }
  return of_reaped();
}

ProcessMark ProcessMark::Of(pid_t pid) { return {pid, StartTicksOf(StatFields(pid))}; }

bool ProcessMark::IsGone() const {
  constexpr size_t kThreadsField = 20 - 3;
  const std::vector<std::string> fields = StatFields(pid);
  const uint64_t present_ticks = StartTicksOf(fields);
  if (present_ticks == 0) return IsUnused(pid);
  // A process whose main thread has left is a zombie too.
  return (start_ticks != 0 && start_ticks != present_ticks) ||
         (fields[0] == "Z" && fields[kThreadsField] == "1");
}

std::optional<CpuTimes> ReadCpuTimes(pid_t pid) {
  CpuTimes times;
  std::ifstream file(absl::StrCat("/proc/", pid, "/schedstat"));
  if (!(file >> times.running_ns >> times.waiting_ns) || times.running_ns == 0) return std::nullopt;
  return times;
}

bool IsStopped(pid_t pid) {
  const std::vector<std::string> fields = StatFields(pid);
  return !fields.empty() && (fields[0] == "T" || fields[0] == "t");
}

}  // namespace ringside::ingest
