// Holds producers' descriptors while no daemon does: systemd's descriptor store (with FDPOLL=0).
#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include "daemon/model/unique_fd.h"

namespace ringside::ingest {

struct NamedFd {
  std::string name;
  model::UniqueFd fd;
};

// The names carry the owner, so the keeper must be one that producers cannot write to.
struct DescriptorKeeper {
  // The units' FileDescriptorStoreMax.
  static constexpr size_t kCapacity = 4096;

  // Both are unset if there is no keeper. They are called from any thread, and must not block.
  std::function<void(const std::string& name, int fd)> keep;
  std::function<void(const std::string& name)> release;
  // What an earlier daemon kept.
  std::vector<NamedFd> kept;
};

}  // namespace ringside::ingest
