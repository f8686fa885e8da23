// Who is at the other end of a unix socket, as the kernel tells.
#pragma once

#include <absl/status/statusor.h>

#include <string>

#include "daemon/model/caller.h"

namespace ringside::api {

// Root and the members of `reader_group` see all.
absl::StatusOr<model::Caller> LocalCaller(int connection, const std::string& reader_group);

}  // namespace ringside::api
