#include "daemon/ingest/ingestor.h"

#include <pthread.h>

#include <atomic>
#include <future>
#include <mutex>
#include <thread>

#include "daemon/ingest/committer.h"
#include "daemon/ingest/gate.h"
#include "daemon/ingest/orphans.h"
#include "daemon/ingest/roster.h"

namespace ringside::ingest {
namespace {

// A busy thread wakes the daemon long before its ring is full, so polls can be far apart.
constexpr int64_t kPollIntervalNs = 100'000'000;
constexpr size_t kAttachedAtOnce = 64;

// The draining thread owns the roster; other threads hand it tasks.
//
// A round reads and flushes every producer, and is then committed. Sync and the flush timer ask for
// one by number. The next begins only when the last is stored, so a failing store leaves new counts
// in the reducers, where they merge, and in no growing queue.
class DrainLoop final : public Ingestor {
 public:
  DrainLoop(Options options, store::Store& store, recorder::Recorder& recorder)
      : flush_interval_ns_(std::chrono::nanoseconds(options.flush_interval).count()),
        custodian_(Custodian::ThisDaemon(options.host, options.runtime_dir)),
        services_{std::move(options.host), HostClock(), recorder},
        gate_(std::move(options.listener), options.runtime_dir / layout::kSocketName,
              options.quotas, std::move(options.keeper), [this] { poller_.Wake(); }),
        committer_(store, [this] { poller_.Wake(); }),
        orphans_(store, custodian_),
        roster_(services_, store, committer_, poller_, custodian_, orphans_) {}

  ~DrainLoop() override {
    stopping_ = true;
    poller_.Wake();
    if (thread_.joinable()) thread_.join();
    gate_.Bequeath();
  }

  absl::Status Begin() {
    if (!poller_.valid() || !gate_.valid()) {
      return absl::InternalError("cannot wait for processes: no descriptor left");
    }
    gate_.Open();
    thread_ = std::thread([this] { Run(); });
    return absl::OkStatus();
  }

  absl::Status Sync(std::chrono::milliseconds timeout) override {
    const uint64_t round = ++wanted_round_;
    poller_.Wake();
    return committer_.Await(round, timeout);
  }

  IngestStatus Status(const model::Caller& caller) override {
    IngestStatus status{.layout_version = layout::kVersion, .store_error = committer_.error()};
    RunOnLoop([&] {
      status.producers = roster_.Describe(caller);
      status.refusals = gate_.Refusals(caller);
    });
    return status;
  }

  size_t SetPaused(const model::Caller& caller, const Selection& selection,
                   std::optional<model::Origin> origin, bool paused) override {
    constexpr uint32_t kAllOrigins = (2U << static_cast<int>(model::Origin::kCuda)) - 1;
    return Apply(
        {caller, selection, origin ? 1U << static_cast<int>(*origin) : kAllOrigins, paused});
  }

  size_t LiftBudget(const model::Caller& caller, const Selection& selection,
                    std::chrono::milliseconds duration) override {
    const std::chrono::nanoseconds bounded = std::clamp<std::chrono::milliseconds>(
        duration, std::chrono::milliseconds(0), std::chrono::days(365));
    return Apply({caller, selection, 0, false, MonotonicNs() + bounded.count()});
  }

  bool IsLive(std::chrono::milliseconds patience) const override {
    const int64_t oldest_ns = MonotonicNs() - std::chrono::nanoseconds(patience).count();
    const auto is_live = [&](int64_t since_ns) { return since_ns == 0 || since_ns >= oldest_ns; };
    return is_live(busy_since_ns_) && is_live(committer_.busy_since_ns());
  }

 private:
  size_t Apply(const Switch& change) {
    size_t count = 0;
    RunOnLoop([&] { count = roster_.Apply(change); });
    return count;
  }

  void RunOnLoop(const std::function<void()>& work) {
    std::packaged_task<void()> task(work);
    const std::future<void> done = task.get_future();
    {
      const std::scoped_lock lock(tasks_mutex_);
      tasks_.push_back(std::move(task));
    }
    poller_.Wake();
    done.wait();
  }

  void RunTasks() {
    std::unique_lock lock(tasks_mutex_);
    std::vector<std::packaged_task<void()>> tasks = std::exchange(tasks_, {});
    lock.unlock();
    for (std::packaged_task<void()>& task : tasks) task();
  }

  void Run() {
    pthread_setname_np(pthread_self(), "drain");
    orphans_.Gather();
    Attach(gate_.CatchUp());
    orphans_.Fetch(gate_);
    flush_due_ns_ = MonotonicNs() + flush_interval_ns_;
    while (!stopping_) Turn();
    Stop();
  }

  void Attach(size_t most_arrivals) {
    for (; most_arrivals > 0 && gate_.has_arrivals(); --most_arrivals) {
      if (std::optional<Delivery> delivery = gate_.Next()) roster_.Attach(*std::move(delivery));
    }
  }

  void BeginRound(bool stopping) {
    // In this order, because a process delivers its region before it ends.
    const std::vector<std::string> ended = orphans_.Ended();
    Attach(gate_.CatchUp());
    for (const std::string& prefix : ended) {
      if (std::optional<Harvest> last = orphans_.Bury(prefix)) committer_.Add(*std::move(last));
    }
    roster_.BeginRound(stopping);
  }

  void Turn() {
    const int timeout_ms = TimeoutMs();
    busy_since_ns_ = 0;
    poller_.Wait(timeout_ms, [this] { busy_since_ns_ = MonotonicNs(); });
    RunTasks();
    roster_.Retire(committer_.TakeRetired());
    Attach(kAttachedAtOnce);

    const int64_t now_ns = MonotonicNs();
    if (now_ns >= poll_due_ns_) {
      poll_due_ns_ = now_ns + kPollIntervalNs;
      roster_.Poll();
      // Processes that begin or end share a commit.
      if (roster_.TakeUncommitted()) committer_.Commit(flushed_round_);
    }
    if (now_ns >= flush_due_ns_) {
      flush_due_ns_ = now_ns + flush_interval_ns_;
      ++wanted_round_;
    }
    if (const uint64_t wanted = wanted_round_;
        wanted > begun_round_ && committer_.stored_round() == begun_round_) {
      begun_round_ = wanted;
      BeginRound(/*stopping=*/false);
    }
    roster_.Work();
    if (flushed_round_ != begun_round_ && roster_.round_is_over()) {
      flushed_round_ = begun_round_;
      committer_.Commit(flushed_round_);
    }
  }

  int TimeoutMs() const {
    if (roster_.has_work() || gate_.has_arrivals()) return 0;
    if (roster_.empty() && orphans_.empty()) return -1;
    const int64_t left_ns = std::min(poll_due_ns_, flush_due_ns_) - MonotonicNs();
    return static_cast<int>(std::max<int64_t>(left_ns + 999'999, 0) / 1'000'000);
  }

  void Stop() {
    gate_.Close();
    BeginRound(/*stopping=*/true);
    while (roster_.has_work()) roster_.Work();
    const uint64_t round = ++wanted_round_;
    committer_.Commit(round);
    // The keeper lets go only of what is stored.
    constexpr std::chrono::minutes kPatience{1};
    committer_.Await(round, kPatience).IgnoreError();
    roster_.Retire(committer_.TakeRetired());
  }

  const int64_t flush_interval_ns_;
  const Custodian custodian_;
  Producer::Services services_;
  Poller poller_;
  Gate gate_;
  Committer committer_;
  Orphans orphans_;
  Roster roster_;

  int64_t poll_due_ns_ = 0;
  int64_t flush_due_ns_ = 0;
  uint64_t begun_round_ = 0;
  uint64_t flushed_round_ = 0;

  std::atomic<uint64_t> wanted_round_ = 0;
  std::atomic<bool> stopping_ = false;
  // By MonotonicNs, or 0 while the thread waits.
  std::atomic<int64_t> busy_since_ns_ = 0;
  std::mutex tasks_mutex_;
  std::vector<std::packaged_task<void()>> tasks_;
  std::thread thread_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Ingestor>> Ingestor::Start(Options options, store::Store& store,
                                                          recorder::Recorder& recorder) {
  auto loop = std::make_unique<DrainLoop>(std::move(options), store, recorder);
  if (absl::Status status = loop->Begin(); !status.ok()) return status;
  return loop;
}

}  // namespace ringside::ingest
