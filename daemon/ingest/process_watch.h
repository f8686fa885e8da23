// Tells when a producer's process has ended. A closed socket does not: the program may close it.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>

#include "daemon/model/unique_fd.h"

namespace ringside::ingest {

// By the best means that the kernel has: the peer's own pidfd (Linux 6.5), a pidfd for its pid
// (5.3), or the pid alone (older kernels and gVisor). From outside the daemon's pid namespace only
// the first works.
class ProcessWatch {
 public:
  // `pid` is as the daemon sees it, or 0. `socket` is the process's connection, or -1.
  ProcessWatch(pid_t pid, int socket);

  // Readable once the process has ended; -1 if HasEnded must be polled.
  int fd() const { return pidfd_.get(); }
  bool can_tell() const { return pidfd_.valid() || pid_ != 0 || gone_; }
  bool HasEnded() const;
  // How a process of `owner` has ended, as from waitpid. It is known until the parent has waited,
  // for most processes, and from Linux 6.15 on also afterwards.
  std::optional<int> WaitStatus(uid_t owner) const;

 private:
  pid_t pid_;
  model::UniqueFd pidfd_;
  bool gone_ = false;
};

// Tells a process from a later one with its pid, and outlives a daemon as a pidfd does not.
struct ProcessMark {
  static ProcessMark Of(pid_t pid);
  bool IsGone() const;

  pid_t pid = 0;
  // Since the boot; 0 where /proc does not tell.
  uint64_t start_ticks = 0;
};

struct CpuTimes {
  int64_t running_ns = 0;
  int64_t waiting_ns = 0;
};

// Of the main thread, where /proc tells.
std::optional<CpuTimes> ReadCpuTimes(pid_t pid);

// Whether a signal or a debugger has stopped it, where /proc tells.
bool IsStopped(pid_t pid);

}  // namespace ringside::ingest
