// Gives a store a history, made of copies of its latest run.
// Usage: history STATE_FOLDER runs COUNT      that many runs, spread over 30 days
//        history STATE_FOLDER days COUNT      the run itself has gone on for that long
#include <absl/strings/str_cat.h>
#include <google/protobuf/util/time_util.h>

#include <iostream>

#include "daemon/model/dag.h"
#include "daemon/model/gpu.h"
#include "daemon/model/kinds.h"
#include "daemon/recorder/timeline.h"
#include "daemon/stats/graph_reducer.h"
#include "daemon/store/periods.h"
#include "daemon/store/store.h"
#include "ringside/v1/process.pb.h"

namespace ringside::store {
namespace {

constexpr int kHistoryDays = 30;
constexpr int kHistoryJobs = 100;

std::vector<model::Update> ReadLatestRun(Store& store) {
  namespace kind = model::kind;
  const Snapshot snapshot = store.Read({.sees_all = true}).value();
  const std::string run =
      std::ranges::max(snapshot.Scopes().value(), {}, &StoredScope::written_ns).scope.run;
  const std::vector<StoredScope> scopes = snapshot.Scopes({.run = run}).value();
  std::vector<model::Update> updates;
  for (const StoredScope& stored : scopes) {
    model::Update& update = updates.emplace_back(model::Update{stored.scope, stored.written_ns});
    for (const char* of : {+kind::kSpan, +kind::kValue, +kind::kStep, +kind::kUsage, +kind::kKernel,
                           +kind::kTransfer, +kind::kDevice, +kind::kDag, +kind::kDagOp,
                           +kind::kDagOpType, +stats::kGraphKind}) {
      RowSet found = snapshot.Rows({&stored, 1}, {.kind = of}).value();
      for (GroupedRow& row : found.rows) update.rows.push_back(std::move(row.row));
    }
    for (const char* of : {+kind::kProcess, +recorder::kSlowestKind}) {
      std::vector<StoredState> found = snapshot.States({&stored, 1}, of).value();
      for (StoredState& state : found) update.states.push_back(std::move(state.state));
    }
  }
  return updates;
}

void MakeEarlierRun(int number, model::Update& update) {
  update.scope.job = absl::StrCat("job", number % kHistoryJobs);
  update.scope.run = absl::StrCat("run", number);
  for (model::State& state : update.states) {
    absl::StrAppend(&state.key, "-", number);
    if (state.kind != model::kind::kProcess) continue;
    v1::Process process;
    process.ParseFromString(state.content);
    *process.mutable_started() = *process.mutable_ended() = *process.mutable_observed() =
        google::protobuf::util::TimeUtil::NanosecondsToTimestamp(update.time_ns);
    state.content = process.SerializeAsString();
  }
}

absl::Status AddHistory(const std::string& folder, bool as_days, int copies) {
  const auto store = Store::Open({.directory = folder, .maintains_itself = false}).value();
  const std::vector<model::Update> latest = ReadLatestRun(*store);
  const int64_t gap_ns = as_days ? kDayNs : (kHistoryDays - 1) * kDayNs / copies;
  for (int ago = copies - 1; ago > 0; --ago) {
    Transaction copy{.updates = latest};
    for (model::Update& update : copy.updates) {
      update.time_ns -= ago * gap_ns;
      if (as_days) {
        update.states.clear();
      } else {
        MakeEarlierRun(ago, update);
      }
    }
    if (absl::Status written = store->Write(copy); !written.ok()) return written;
  }
  return store->Maintain(latest.front().time_ns);
}

}  // namespace
}  // namespace ringside::store

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  const absl::Status status =
      ringside::store::AddHistory(argv[1], std::string_view(argv[2]) == "days", std::stoi(argv[3]));
  if (!status.ok()) std::cerr << status << '\n';
  return status.ok() ? 0 : 1;
}
