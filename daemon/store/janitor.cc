#include "daemon/store/janitor.h"

#include <absl/time/clock.h>

#include <algorithm>
#include <array>

#include "daemon/model/status_macros.h"
#include "daemon/store/periods.h"
#include "daemon/store/queue.h"
#include "daemon/store/retention.h"

namespace ringside::store {
namespace {

constexpr std::chrono::minutes kPassInterval{1};
// How long a transaction takes on new chores, and the gap in which other writers get their turn.
constexpr absl::Duration kTransactionTime = absl::Milliseconds(50);
constexpr absl::Duration kTransactionGap = absl::Milliseconds(2);
// A store that is only ever open for moments still gets its upkeep.
constexpr int64_t kGraceNs = kSecondNs / 5;

// Shares of a limit: shrinking starts at the first and ends at the second.
constexpr double kHighWater = 0.9;
constexpr double kLowWater = 0.8;
constexpr double kGrowthToWake = 0.02;

struct Remedy {
  Chores (*plan)(Connection&, const Older&);
  int64_t age_ns;
};
// Also takes what a wrong clock has dated in the future.
constexpr int64_t kAnyAge = -ClampTime(INT64_MAX);

// What an owner who is over a quota gives up, in this order.
constexpr auto kRemedies = std::to_array<Remedy>({
    {RollUpSeconds, 5 * kMinuteNs}, {RollUpMinutes, kHourNs},
    {DropBuckets, 7 * kDayNs},      {DropDetailStates, kDayNs},
    {DropBuckets, kDayNs},          {RollUpSeconds, 0},
    {DropBuckets, 3 * kHourNs},     {RollUpMinutes, kAnyAge},
    {DropDays, 7 * kDayNs},         {DropDetailStates, kHourNs},
    {RollUpSeconds, kAnyAge},       {RollUpMinutes, kAnyAge},
    {DropBuckets, kAnyAge},         {DropDays, kAnyAge},
    {DropDetailStates, kAnyAge},    {DeleteOldScopes, kHourNs},
    {MergeLightNames, kAnyAge},     {MergeLightPermanentNames, kAnyAge},
    {DeleteLargeScopes, kAnyAge},   {MergeLightPermanentNames, kAnyAge},
    {DropDefinitions, kAnyAge},     {DeleteRemains, kAnyAge},
    {DeleteEmptiedScopes, kAnyAge},
});

}  // namespace

Janitor::Janitor(Database& database, const Options& options)
    : database_(database), options_(options) {
  if (options.maintains_itself) thread_ = std::thread([this] { Loop(); });
}

Janitor::~Janitor() {
  if (!thread_.joinable()) return;
  give_up_ns_ = absl::GetCurrentTimeNanos() + kGraceNs;
  {
    const std::scoped_lock lock(mu_);
    stopping_ = woken_ = true;
  }
  wake_.notify_one();
  thread_.join();
}

void Janitor::Loop() {
  while (true) {
    // The database logs failures, and shows them in its health.
    Pass(absl::GetCurrentTimeNanos()).IgnoreError();
    std::unique_lock lock(mu_);
    wake_.wait_for(lock, kPassInterval, [this] { return woken_; });
    if (stopping_) return;
    woken_ = false;
  }
}

int64_t Janitor::PartOfMax(double share) const {
  return static_cast<int64_t>(static_cast<double>(options_.max_bytes) * share);
}

void Janitor::AfterWrite() {
  const auto grown = [&] {
    return database_.used_bytes() - bytes_after_pass_ > PartOfMax(kGrowthToWake);
  };
  if (!thread_.joinable() || !grown()) return;
  if (database_.used_bytes() > options_.max_bytes) {
    const std::scoped_lock lock(pass_mu_);
    if (grown()) LockedPass(absl::GetCurrentTimeNanos()).IgnoreError();
    return;
  }
  const std::scoped_lock lock(mu_);
  woken_ = true;
  wake_.notify_one();
}

absl::Status Janitor::Pass(int64_t now_ns) {
  const std::scoped_lock lock(pass_mu_);
  return LockedPass(now_ns);
}

absl::Status Janitor::LockedPass(int64_t now_ns) {
  absl::Status status = Age(now_ns);
  status.Update(BoundOutbox());
  status.Update(BoundSize(now_ns));
  status.Update(ReturnFreePages());
  bytes_after_pass_ = database_.used_bytes();
  return status;
}

absl::Status Janitor::Age(int64_t now_ns) {
  const int64_t retention_ns =
      ClampTime(absl::ToInt64Nanoseconds(absl::FromChrono(options_.retention)));
  for (const Remedy& remedy : std::to_array<Remedy>({
           {DeleteOldScopes, retention_ns},
           {DropBuckets, retention_ns},
           {DropDays, retention_ns},
           {RollUpSeconds, 30 * kMinuteNs},
           {RollUpMinutes, 6 * kHourNs},
           {ForgetBookkeeping, std::max(retention_ns, kCheckpointLife.count() * kDayNs)},
       })) {
    int64_t unlimited = INT64_MAX / 2;
    const Older older{now_ns - remedy.age_ns};
    RINGSIDE_RETURN_IF_ERROR(
        Run([&](Connection& connection) { return remedy.plan(connection, older); }, unlimited));
  }
  return absl::OkStatus();
}

absl::Status Janitor::BoundOutbox() {
  int64_t bytes = 0;
  const auto measure = [&] {
    return database_.Read([&](Connection& connection) { bytes = BacklogOf(connection).bytes; });
  };
  const int64_t limit = PartOfMax(options_.max_outbox_share);
  for (const int64_t width_ns : {kMinuteNs, kHourNs, kDayNs}) {
    RINGSIDE_RETURN_IF_ERROR(measure());
    if (bytes <= limit / 2) return absl::OkStatus();
    int64_t wanted_bytes = bytes - (limit / 4);
    RINGSIDE_RETURN_IF_ERROR(Run(
        [&](Connection& connection) { return CoarsenQueue(connection, width_ns); }, wanted_bytes));
  }
  RINGSIDE_RETURN_IF_ERROR(measure());
  int64_t wanted_bytes = bytes - limit;
  return Run(DropFromQueue, wanted_bytes);
}

// The owner who has the most gives way, so that a flood costs nobody who is within a fair share.
absl::Status Janitor::BoundSize(int64_t now_ns) {
  const int64_t quota = PartOfMax(options_.max_owner_share);
  for (double water = kHighWater;; water = kLowWater) {
    int64_t excess = 0;
    std::vector<OwnerUse> owners;
    RINGSIDE_RETURN_IF_ERROR(database_.Read([&](Connection& connection) {
      const int64_t used = connection.UsedBytes();
      excess = used - PartOfMax(water);
      if (excess > 0 || used > quota) owners = UseByOwner(connection, std::nullopt);
    }));
    std::erase_if(owners, [](const OwnerUse& owner) { return owner.bytes == 0; });
    if (owners.empty()) return absl::OkStatus();

    const int64_t most = owners[0].bytes;
    int64_t wanted_bytes = excess;
    if (owners.size() > 1) {
      const int64_t lead = std::max(most - owners[1].bytes, most / 8);
      wanted_bytes = std::max(std::min(excess, lead), most > quota ? most - (quota * 9 / 10) : 0);
    }
    if (wanted_bytes <= 0) return absl::OkStatus();
    RINGSIDE_ASSIGN_OR_RETURN(const int64_t freed, Shrink(owners[0].owner, wanted_bytes, now_ns));
    // Writers may refill the store as fast as this empties it.
    if (freed <= 0 || wanted_bytes >= excess) return absl::OkStatus();
  }
}

absl::StatusOr<int64_t> Janitor::Shrink(const std::string& owner, int64_t wanted_bytes,
                                        int64_t now_ns) {
  int64_t left = wanted_bytes;
  for (const Remedy& remedy : kRemedies) {
    const Older older{now_ns - remedy.age_ns, owner};
    RINGSIDE_RETURN_IF_ERROR(
        Run([&](Connection& connection) { return remedy.plan(connection, older); }, left));
  }
  return wanted_bytes - left;
}

absl::Status Janitor::Run(Planner planner, int64_t& wanted_bytes) {
  const auto done = [&] { return wanted_bytes <= 0 || absl::GetCurrentTimeNanos() > give_up_ns_; };
  if (done()) return absl::OkStatus();
  Chores chores;
  RINGSIDE_RETURN_IF_ERROR(
      database_.Read([&](Connection& connection) { chores = planner(connection); }));

  for (size_t next = 0; next < chores.size() && !done();) {
    if (next > 0) absl::SleepFor(kTransactionGap);
    const size_t first = next;
    const int64_t wanted_before = wanted_bytes;
    const absl::Status status = database_.Write([&](Connection& connection) {
      const absl::Time end = absl::Now() + kTransactionTime;
      const int64_t used_before = connection.UsedBytes();
      do {
        if (chores[next]) chores[next](connection);
        wanted_bytes = wanted_before - (used_before - connection.UsedBytes());
      } while (++next < chores.size() && !done() && absl::Now() < end);
    });
    if (status.ok()) continue;
    if (!absl::IsDataLoss(status) || next == chores.size() || !chores[next]) return status;
    // The transaction is done again without the chore that met damage.
    chores[next] = nullptr;
    next = first;
    wanted_bytes = wanted_before;
  }
  return absl::OkStatus();
}

// A little free space stays in the file, as the next writes would take it again.
absl::Status Janitor::ReturnFreePages() {
  const auto plan = [&](Connection& connection) {
    const int64_t page_bytes = connection.Int("PRAGMA page_size");
    const int64_t free_bytes = connection.Int("PRAGMA freelist_count") * page_bytes;
    const int64_t spare_bytes = std::clamp<int64_t>(options_.max_bytes - connection.UsedBytes(), 0,
                                                    PartOfMax(1 - kLowWater));
    const int64_t pages = std::max<int64_t>(0, free_bytes - spare_bytes) / page_bytes;
    return Chores((pages + 63) / 64,
                  [](Connection& writing) { writing.Run("PRAGMA incremental_vacuum(64)"); });
  };
  int64_t unlimited = INT64_MAX / 2;
  return Run(plan, unlimited);
}

}  // namespace ringside::store
