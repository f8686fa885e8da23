#include "daemon/ingest/account.h"

#include <spdlog/spdlog.h>

#include "daemon/ingest/clock.h"
#include "daemon/model/users.h"

namespace ringside::ingest {

Account::Account(uid_t user_id, const Quotas& quotas)
    : uid(user_id),
      owner(model::UserName(user_id)),
      connections{quotas.connections},
      mapped_bytes{quotas.mapped_bytes},
      names{quotas.names},
      definition_bytes{quotas.definition_bytes} {}

Refusal& Account::Refuse(const std::string& reason, int64_t pid) {
  // A reason may quote a number of the producer's choosing.
  constexpr size_t kMostReasons = 32;
  const std::string key = refusals_.size() < kMostReasons || refusals_.contains(reason)
                              ? reason
                              : "Processes were refused for yet other reasons.";
  Refusal& refusal = refusals_[key];
  if (refusal.count == 0) spdlog::warn("process {} of {}: {}", pid, owner, key);
  refusal = {owner, key, refusal.count + 1, pid, WallNs()};
  return refusal;
}

}  // namespace ringside::ingest
