#include "client/src/system.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include <array>
#include <csignal>
#include <cstdlib>

namespace ringside::client {

void* MapPrivate(size_t size_bytes, OnFork on_fork) {
  const KeepErrno keep;
  void* memory = mmap(nullptr, size_bytes, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED) return nullptr;
  // A huge page would make the untouched part resident.
  madvise(memory, size_bytes, MADV_NOHUGEPAGE);
  if (on_fork == OnFork::kWipe && madvise(memory, size_bytes, MADV_WIPEONFORK) != 0) {
    munmap(memory, size_bytes);
    return nullptr;
  }
  return memory;
}

void Unmap(void* memory, size_t size_bytes) {
  const KeepErrno keep;
  munmap(memory, size_bytes);
}

std::string_view Environment(const char* name) {
  const char* value = secure_getenv(name);
  return value != nullptr ? value : "";
}

std::string_view ReadStart(const char* path, std::span<char> buffer) {
  const int64_t file = Syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
  if (file < 0) return {};
  const int64_t size = Syscall(SYS_read, file, buffer.data(), buffer.size());
  Syscall(SYS_close, file);
  return {buffer.data(), size > 0 ? static_cast<size_t>(size) : 0};
}

void PrintLine(std::string_view prefix, std::string_view text) {
  const auto part = [](std::string_view bytes) {
    return iovec{const_cast<char*>(bytes.data()), bytes.size()};
  };
  const std::array parts = {part(prefix), part(text), part("\n")};
  sigset_t pipe_signal;
  sigset_t before;
  sigemptyset(&pipe_signal);
  sigaddset(&pipe_signal, SIGPIPE);
  pthread_sigmask(SIG_BLOCK, &pipe_signal, &before);
  if (Syscall(SYS_writev, STDERR_FILENO, parts.data(), parts.size()) == -EPIPE) {
    const timespec no_wait = {};
    Syscall(SYS_rt_sigtimedwait, &pipe_signal, nullptr, &no_wait, size_t{NSIG / 8});
  }
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

GuardedFd GuardedFd::Adopt(int64_t result) {
  if (result >= 0 && result <= STDERR_FILENO) {
    // The program's next printf would land in it.
    const int64_t low = result;
    result = Syscall(SYS_fcntl, low, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    Syscall(SYS_close, low);
  }
  if (result < 0) return {};
  struct stat status = {};
  if (Syscall(SYS_fstat, result, &status) != 0) {
    Syscall(SYS_close, result);
    return {};
  }
  GuardedFd adopted;
  adopted.number_ = static_cast<int>(result);
  adopted.device_ = status.st_dev;
  adopted.inode_ = status.st_ino;
  return adopted;
}

int GuardedFd::Get() const {
  struct stat status = {};
  const bool ours = IsSet() && Syscall(SYS_fstat, number_, &status) == 0 &&
                    status.st_dev == device_ && status.st_ino == inode_;
  return ours ? number_ : -1;
}

void GuardedFd::Close() {
  if (const int number = Get(); number >= 0) Syscall(SYS_close, number);
  *this = {};
}

}  // namespace ringside::client
