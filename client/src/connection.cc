#include "client/src/connection.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <array>
#include <cstring>

#include "client/src/clock.h"
#include "client/src/region.h"

namespace ringside::client {
namespace {

// Anyone may make a folder of this name, and would then be sent the user's records.
bool IsPrivateFolder(const char* path) {
  struct stat status = {};
  return Syscall(SYS_newfstatat, AT_FDCWD, path, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
         S_ISDIR(status.st_mode) && status.st_uid == geteuid() && (status.st_mode & 0777) == 0700;
}

}  // namespace

void Connection::TurnTo(const Region& region) {
  Close();
  *this = {};
  generation_ = region.Generation();
  memfd_ = region.Memfd();
  const std::string_view folder = Environment("RINGSIDE_RUNTIME_DIR");
  if (!folder.empty() && !folder.starts_with('/')) {
    // The program may change its directory. Where that makes the path too long, it stays relative.
    std::array<char, sizeof(Path)> directory = {};
    if (Syscall(SYS_getcwd, directory.data(), directory.size()) > 0) {
      Path whole;
      ((((whole += directory.data()) += "/") += folder) += "/") += layout::kSocketName;
      if (!whole.WasCut()) (named_folder_ += directory.data()) += "/";
    }
  }
  named_folder_ += folder;
}

bool Connection::StillConnected() {
  if (!socket_.IsSet()) return false;
  if (const int socket = socket_.Get(); socket >= 0) {
    // Only a peek: descriptors that a hostile peer sent must not enter the process.
    char byte = 0;
    if (Syscall(SYS_recvfrom, socket, &byte, size_t{1}, MSG_PEEK | MSG_DONTWAIT, nullptr,
                nullptr) == -EAGAIN) {
      return true;
    }
    hung_up_ = true;
  }
  socket_.Close();
  return false;
}

void Connection::Look(Region& region, int64_t interval_ns) {
  if (region.retired) return;
  if (generation_ != region.Generation()) TurnTo(region);
  const int64_t now_ns = NowNs();
  if (last_look_ns_ != 0 && now_ns - last_look_ns_ < interval_ns) return;
  last_look_ns_ = now_ns;
  queue_was_full_ = false;
  if (StillConnected()) return;

  const KeepErrno keep;
  if (!named_folder_.View().empty()) {
    TryFolder(region, named_folder_);
    return;
  }
  if (TryFolder(region, Path() += layout::kSystemFolder)) return;
  Path own;
  (own += layout::kUserFolderPrefix).AppendNumber(geteuid(), 10);
  if (IsPrivateFolder(own.Terminated())) TryFolder(region, own);
}

// All users share the socket's queue. It is full until the daemon has barred one who floods it.
void Connection::LookLastTime(Region& region) {
  constexpr int64_t kPatienceNs = 4'000'000;
  const int64_t until_ns = NowNs() + kPatienceNs;
  for (Look(region, 0); queue_was_full_ && NowNs() < until_ns; Look(region, 0)) {
    Syscall(SYS_sched_yield);
  }
}

bool Connection::TryFolder(Region& region, const Path& folder) {
  Path path = folder;
  (path += "/") += layout::kSocketName;
  struct stat status = {};
  if (path.WasCut() || Syscall(SYS_newfstatat, AT_FDCWD, path.Terminated(), &status, 0) != 0)
    return false;
  const Listener listener = {status.st_ino,
                             status.st_ctim.tv_sec * 1'000'000'000 + status.st_ctim.tv_nsec};
  // Under another uid, the region would be a second producer, and all of it would count twice.
  const bool deliverable = memfd_.Get() >= 0 && (deliveries_ == 0 || uid_ == geteuid());
  const bool daemon_has_it = deliveries_ > 0 && !hung_up_ && listener == listener_;
  if (daemon_has_it && (!deliverable || region.Control().acknowledged_delivery != deliveries_)) {
    return true;
  }

  socket_ =
      GuardedFd::Adopt(Syscall(SYS_socket, AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!socket_.IsSet()) return true;
  sockaddr_un address = {AF_UNIX};
  std::memcpy(address.sun_path, path.Terminated(), path.View().size());
  const int64_t result = Syscall(SYS_connect, socket_.Get(), &address, sizeof address);
  if (result == 0 && deliverable && Send(region)) {
    ++deliveries_;
    uid_ = geteuid();
    listener_ = listener;
    hung_up_ = false;
    region.delivered = true;
    return true;
  }
  socket_.Close();
  if (result == 0 && !deliverable) region.retired = true;
  queue_was_full_ = result == -EAGAIN;
  // A daemon with a full backlog is still the one to use.
  return result == 0 || result == -EAGAIN;
}

bool Connection::Send(const Region& region) {
  layout::Hello hello = {layout::kMagic, layout::kVersion, deliveries_ + 1, region.Id()};
  iovec bytes = {&hello, sizeof hello};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control = {};
  msghdr message = {};
  message.msg_iov = &bytes;
  message.msg_iovlen = 1;
  message.msg_control = control.data();
  message.msg_controllen = control.size();
  auto* rights = reinterpret_cast<cmsghdr*>(control.data());
  rights->cmsg_level = SOL_SOCKET;
  rights->cmsg_type = SCM_RIGHTS;
  rights->cmsg_len = CMSG_LEN(sizeof(int));
  const int memfd = memfd_.Get();
  std::memcpy(CMSG_DATA(rights), &memfd, sizeof memfd);
  return Syscall(SYS_sendmsg, socket_.Get(), &message, MSG_NOSIGNAL | MSG_DONTWAIT) == sizeof hello;
}

void Connection::Wake(Region& region) {
  if (generation_ != region.Generation()) return;
  if (const int socket = socket_.Get(); socket >= 0) {
    Syscall(SYS_sendto, socket, "", size_t{1}, MSG_NOSIGNAL | MSG_DONTWAIT, nullptr, 0);
  }
}

void Connection::Close() {
  memfd_.Close();
  socket_.Close();
}

}  // namespace ringside::client
