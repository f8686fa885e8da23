#include "daemon/cli/folders.h"

#include <pwd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <cstdlib>

#include "daemon/cli/error.h"

namespace ringside::cli {
namespace {

namespace fs = std::filesystem;

fs::path HomeDir() {
  if (auto home = FolderFromEnvironment("HOME")) return *home;
  if (const passwd* user = getpwuid(geteuid())) return user->pw_dir;
  throw Error("there is no home folder for the store: set RINGSIDE_STATE_DIR");
}

}  // namespace

std::optional<fs::path> FolderFromEnvironment(const char* variable) {
  const char* value = std::getenv(variable);
  if (value == nullptr || *value == '\0') return std::nullopt;
  return fs::absolute(value);
}

std::optional<fs::path> ChosenRuntimeDir() { return FolderFromEnvironment("RINGSIDE_RUNTIME_DIR"); }

fs::path SystemRuntimeDir() { return "/run/ringside"; }

fs::path UserRuntimeDir() { return "/tmp/ringside-" + std::to_string(geteuid()); }

std::optional<fs::path> FindDaemon() {
  const auto chosen = ChosenRuntimeDir();
  if (!chosen) return FindUsualDaemon();
  return IsListening(*chosen / kApiSocket) ? chosen : std::nullopt;
}

std::optional<fs::path> FindUsualDaemon() {
  if (IsListening(SystemRuntimeDir() / kApiSocket)) return SystemRuntimeDir();
  fs::path own = UserRuntimeDir();
  if (IsPrivateFolder(own) && IsListening(own / kApiSocket)) return own;
  return std::nullopt;
}

fs::path StateDir() {
  if (auto chosen = FolderFromEnvironment("RINGSIDE_STATE_DIR")) return *chosen;
  const auto base = FolderFromEnvironment("XDG_STATE_HOME");
  // Clusters share home folders over the network, and two hosts must never share one SQLite file.
  return (base ? *base : HomeDir() / ".local/state") / "ringside" / HostName();
}

std::string HostName() {
  utsname system{};
  uname(&system);
  return system.nodename;
}

bool IsPrivateFolder(const fs::path& folder) {
  struct stat status{};
  return lstat(folder.c_str(), &status) == 0 && S_ISDIR(status.st_mode) &&
         status.st_uid == geteuid() && (status.st_mode & (S_IRWXG | S_IRWXO)) == 0;
}

sockaddr_un SocketAddress(const fs::path& socket_path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  if (socket_path.native().size() >= sizeof address.sun_path) {
    throw Error("the socket path " + socket_path.string() + " is too long: the limit is " +
                std::to_string(sizeof address.sun_path - 1) + " bytes");
  }
  socket_path.native().copy(address.sun_path, sizeof address.sun_path);
  return address;
}

bool IsListening(const fs::path& socket_path) {
  const sockaddr_un address = SocketAddress(socket_path);
  const int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
  if (probe < 0) throw SystemError("cannot make a socket");
  // EAGAIN is a full backlog.
  const bool listening =
      connect(probe, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0 ||
      errno == EAGAIN;
  close(probe);
  return listening;
}

}  // namespace ringside::cli
