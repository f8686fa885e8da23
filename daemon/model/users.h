// The host's users, as the model names them.
#pragma once

#include <sys/types.h>

#include <string>

namespace ringside::model {

// The user's name, or the number where the host has no name for it.
std::string UserName(uid_t uid);

}  // namespace ringside::model
