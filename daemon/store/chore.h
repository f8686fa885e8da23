// Upkeep comes as lists of small jobs, so that no transaction is long and work can stop once enough
// is done. Lists are made from a snapshot: a chore looks again at what it is about to change.
#pragma once

#include <functional>
#include <vector>

#include "daemon/store/connection.h"

namespace ringside::store {

using Chore = std::function<void(Connection&)>;
using Chores = std::vector<Chore>;

}  // namespace ringside::store
