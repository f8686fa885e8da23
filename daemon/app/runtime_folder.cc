#include "daemon/app/runtime_folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "daemon/cli/error.h"
#include "daemon/cli/folders.h"
#include "daemon/ingest/ingestor.h"

namespace ringside::app {
namespace {

namespace fs = std::filesystem;

// For as long as it lives, new files get exactly this mode.
class ScopedMode {
 public:
  explicit ScopedMode(mode_t mode) : before_(umask(~mode & ACCESSPERMS)) {}
  ScopedMode(const ScopedMode&) = delete;
  ScopedMode& operator=(const ScopedMode&) = delete;
  ~ScopedMode() { umask(before_); }

 private:
  mode_t before_;
};

}  // namespace

RuntimeFolder::RuntimeFolder(fs::path path, bool shared) : path_(std::move(path)), shared_(shared) {
  // Refuses a path that is too long before anything is made.
  cli::SocketAddress(path_ / cli::kIngestSocket);
  const ScopedMode mode(shared ? 0755 : 0700);
  std::error_code error;
  fs::create_directories(path_, error);
  if (error) {
    throw cli::Error("cannot make the runtime folder " + path_.string() + ": " + error.message());
  }
  if (path_ == cli::UserRuntimeDir() && !cli::IsPrivateFolder(path_)) {
    throw cli::Error(path_.string() +
                     " is not yours alone: remove it, or set RINGSIDE_RUNTIME_DIR");
  }
  // A file that others cannot open, so that they cannot hold the lock either.
  lock_ = model::UniqueFd(
      open((path_ / kLockFile).c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600));
  if (!lock_.valid())
    throw cli::SystemError("cannot write in the runtime folder " + path_.string());
  if (flock(lock_.get(), LOCK_EX | LOCK_NB) != 0) {
    throw cli::Error("another daemon is already running in " + path_.string());
  }
}

model::UniqueFd RuntimeFolder::Listen(const char* name) {
  const fs::path path = path_ / name;
  // A daemon that was killed left it behind.
  if (fs::is_socket(fs::symlink_status(path))) fs::remove(path);
  const sockaddr_un address = cli::SocketAddress(path);
  const ScopedMode mode(shared_ ? 0666 : 0600);
  model::UniqueFd listener(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (!listener.valid() ||
      bind(listener.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
      listen(listener.get(), ingest::kBacklog) != 0) {
    throw cli::SystemError("cannot listen on " + path.string());
  }
  sockets_.push_back(path);
  return listener;
}

void RuntimeFolder::RemoveSockets() {
  for (const fs::path& path : std::exchange(sockets_, {})) unlink(path.c_str());
}

}  // namespace ringside::app
