// The folder of a daemon's two sockets, which only one daemon may hold.
#pragma once

#include <filesystem>
#include <vector>

#include "daemon/model/unique_fd.h"

namespace ringside::app {

class RuntimeFolder {
 public:
  static constexpr char kLockFile[] = "lock";

  // Makes the folder if it is missing, and locks it. If `shared`, every user may connect, else only
  // this one, whatever the umask. Throws cli::Error.
  RuntimeFolder(std::filesystem::path path, bool shared);
  RuntimeFolder(const RuntimeFolder&) = delete;
  RuntimeFolder& operator=(const RuntimeFolder&) = delete;
  ~RuntimeFolder() { RemoveSockets(); }

  model::UniqueFd Listen(const char* name);
  // The folder itself stays, because containers mount it.
  void RemoveSockets();

 private:
  std::filesystem::path path_;
  bool shared_;
  model::UniqueFd lock_;
  std::vector<std::filesystem::path> sockets_;
};

}  // namespace ringside::app
