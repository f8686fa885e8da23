#include "daemon/ingest/orphans.h"

#include <absl/strings/str_cat.h>
#include <fcntl.h>
#include <google/protobuf/util/time_util.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <cstddef>
#include <filesystem>

#include "daemon/model/kinds.h"
#include "daemon/model/users.h"
#include "daemon/stats/rows.h"
#include "ringside/v1/process.pb.h"

namespace ringside::ingest {
namespace {

constexpr char kLostReason[] =
    "A process ended while no daemon held its memory. Its last records may be missing.";

// The process may put any file behind `link` at any moment, and opening a device or a FUSE file is
// not harmless. So the file is pinned without being opened, and must lie where all memfds do.
model::UniqueFd OpenIfMemfd(const std::filesystem::path& link) {
  const model::UniqueFd pinned(open(link.c_str(), O_PATH | O_CLOEXEC));
  const model::UniqueFd sample(memfd_create("sample", MFD_CLOEXEC));
  struct statx theirs = {};
  struct stat ours = {};
  if (statx(pinned.get(), "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, 0, &theirs) != 0 ||
      fstat(sample.get(), &ours) != 0 ||
      makedev(theirs.stx_dev_major, theirs.stx_dev_minor) != ours.st_dev) {
    return {};
  }
  return model::UniqueFd(
      open(absl::StrCat("/proc/self/fd/", pinned.get()).c_str(), O_RDWR | O_NONBLOCK | O_CLOEXEC));
}

model::UniqueFd FindMemory(pid_t pid, const layout::RegionId& wanted) {
  // It took the lowest free number when the process first recorded.
  constexpr int kMostDescriptors = 4096;
  std::error_code error;
  std::filesystem::directory_iterator link(absl::StrCat("/proc/", pid, "/fd"), error);
  for (int seen = 0; link != std::filesystem::end(link) && seen < kMostDescriptors;
       link.increment(error), ++seen) {
    if (!std::filesystem::read_symlink(*link, error).native().starts_with("/memfd:")) continue;
    model::UniqueFd memory = OpenIfMemfd(*link);
    layout::RegionId id = {};
    if (pread(memory.get(), &id, sizeof id, offsetof(layout::Header, region_id)) == sizeof id &&
        id == wanted) {
      return memory;
    }
  }
  return {};
}

store::StoredState FirstStateOf(const Custody& custody) {
  v1::Process process;
  if (custody.sketch.empty() || !process.ParseFromString(custody.sketch)) {
    return {.scope = {.host = custody.custodian.host}};
  }
  store::StoredState first{
      {process.user(), process.host(), process.job(), process.run()},
      google::protobuf::util::TimeUtil::TimestampToNanoseconds(process.observed()),
      {model::kind::kProcess, process.id(), custody.sketch}};
  if (process.has_rank()) first.scope.rank = process.rank();
  return first;
}

// Dated like the process's last state, so that it belongs to the end of the run.
model::Update MarkAsLost(store::StoredState stored) {
  v1::Process process;
  if (!process.ParseFromString(stored.state.content) || process.state() != "running") return {};
  process.set_state("lost");
  process.clear_stalled();
  *process.mutable_ended() = process.observed();
  stored.state.content = process.SerializeAsString();
  model::Update update{.scope = stored.scope, .time_ns = stored.time_ns, .states = {stored.state}};
  stats::AddRow(update, model::kind::kLoss, kLostReason, model::measure::kCount);
  return update;
}

}  // namespace

bool Orphans::HasLeftUs(const Custody& custody) const {
  const Custodian& earlier = custody.custodian;
  if (HasRebooted(earlier)) return earlier.host == us_.host;
  // The same boot and socket are the same host, whatever it is called now.
  return (earlier.host == us_.host || earlier.runtime_dir == us_.runtime_dir) &&
         earlier.pid_namespace == us_.pid_namespace && custody.process.pid != 0 &&
         earlier.daemon.IsGone();
}

void Orphans::Gather() {
  // The store reports its own faults, and the next daemon tries again.
  for (const store::Checkpoint& hold :
       store_.ReadCheckpoints(store::kHoldPrefix).value_or(std::vector<store::Checkpoint>())) {
    const std::string prefix = hold.key.substr(store::kHoldPrefix.size());
    const std::optional<RegionKey> region = ParseCheckpointPrefix(prefix);
    const std::optional<Custody> custody = DecodeCustody(hold.value);
    if (region && custody && HasLeftUs(*custody)) {
      orphans_.emplace(prefix, Orphan{hold, *custody, *region, FirstStateOf(*custody)});
    }
  }
}

void Orphans::Fetch(Gate& gate) const {
  for (const auto& [prefix, orphan] : orphans_) {
    const auto& [earlier, process, sketch] = orphan.custody;
    // Any other may yet find a daemon on its own socket, and two readers would count it twice.
    if (earlier.runtime_dir != us_.runtime_dir || HasEnded(orphan)) continue;
    if (model::UniqueFd memory = FindMemory(process.pid, orphan.region.id); memory.valid()) {
      gate.Add(orphan.region.uid, process.pid, orphan.region.id, std::move(memory));
    }
  }
}

std::optional<std::string> Orphans::Adopt(const std::string& prefix) {
  const auto entry = orphans_.extract(prefix);
  if (!entry) return std::nullopt;
  return entry.mapped().first.scope.host;
}

std::vector<std::string> Orphans::Ended() const {
  std::vector<std::string> prefixes;
  for (const auto& [prefix, orphan] : orphans_) {
    if (HasEnded(orphan)) prefixes.push_back(prefix);
  }
  return prefixes;
}

std::optional<Harvest> Orphans::Bury(const std::string& prefix) {
  const auto entry = orphans_.extract(prefix);
  if (!entry) return std::nullopt;
  const Orphan& orphan = entry.mapped();
  // Another daemon of this store may have taken it over.
  const auto holds = store_.ReadCheckpoints(orphan.hold.key);
  if (!holds.ok() || holds->empty() || holds->front().value != orphan.hold.value) {
    return std::nullopt;
  }
  absl::StatusOr<store::StoredState> state =
      store_.ReadState(model::UserName(orphan.region.uid), orphan.first.scope.host,
                       model::kind::kProcess, RegionName(orphan.region.id));
  if (absl::IsNotFound(state.status())) state = orphan.first;
  return Harvest{{state.ok() ? MarkAsLost(*state) : model::Update()}, {EndOfCustody(prefix)}};
}

}  // namespace ringside::ingest
