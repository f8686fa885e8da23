// The ways to make the store smaller, from those that lose only resolution to those that lose data.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "daemon/store/chore.h"
#include "daemon/store/segment.h"
#include "daemon/store/snapshot.h"

namespace ringside::store {

// The data that is older than a time: one owner's, or everyone's.
struct Older {
  int64_t before_ns = 0;
  // Set when the owner is over a quota. What that costs them is counted.
  std::optional<std::string> owner;
};

// The largest first.
std::vector<OwnerUse> UseByOwner(Connection& connection, const std::optional<std::string>& owner);

// These keep every series' totals.
Chores RollUpSeconds(Connection& connection, const Older& older);
Chores RollUpMinutes(Connection& connection, const Older& older);
Chores DropBuckets(Connection& connection, const Older& older);
Chores DropDays(Connection& connection, const Older& older);
// Those that are large or stay on their host, such as timelines. Any row is worth more.
Chores DropDetailStates(Connection& connection, const Older& older);

// Moves permanent rows to the remains of their job. The oldest go first, or else the largest.
// A run that is still going on gives a quota only its rows and details, and its answers say so.
Chores DeleteOldScopes(Connection& connection, const Older& older);
Chores DeleteLargeScopes(Connection& connection, const Older& older);

// Keep each kind's totals, but merge all except its heaviest names into kOtherNames.
Chores MergeLightNames(Connection& connection, const Older& older);
Chores MergeLightPermanentNames(Connection& connection, const Older& older);

Chores DeleteRemains(Connection& connection, const Older& older);

// These take what is left of running runs.
Chores DropDefinitions(Connection& connection, const Older& older);
Chores DeleteEmptiedScopes(Connection& connection, const Older& older);

// Checkpoints, and what is known of senders.
Chores ForgetBookkeeping(Connection& connection, const Older& older);

}  // namespace ringside::store
