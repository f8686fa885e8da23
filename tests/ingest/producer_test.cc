#include "daemon/ingest/producer.h"

#include <dlfcn.h>
#include <gtest/gtest.h>
#include <sys/stat.h>

#include <atomic>
#include <ctime>
#include <map>
#include <thread>

#include "daemon/ingest/fair_queue.h"
#include "daemon/model/kinds.h"
#include "tests/ingest/test_region.h"

namespace {
std::atomic<time_t> wall_clock_jump_s = 0;
}

// Moves the wall clock of this program alone.
extern "C" int clock_gettime(clockid_t clock, timespec* time) noexcept {
  static auto* const kReal =
      reinterpret_cast<int (*)(clockid_t, timespec*)>(dlsym(RTLD_NEXT, "clock_gettime"));
  const int result = kReal(clock, time);
  if (clock == CLOCK_REALTIME) time->tv_sec += wall_clock_jump_s;
  return result;
}

namespace ringside::ingest {
namespace {

class ProducerTest : public testing::Test {
 protected:
  static constexpr uint32_t kName = 1;

  ProducerTest() {
    region_.DefineName(kName, layout::NameKind::kSpan, "a");
    Restart();
  }

  // A new daemon, which knows only what was stored.
  void Restart() {
    producer_.reset();
    std::vector<store::Checkpoint> checkpoints;
    checkpoints.reserve(checkpoints_.size());
    for (const auto& [key, value] : checkpoints_) checkpoints.push_back({key, value});
    producer_ =
        std::make_unique<Producer>(Region::Map(region_.fd(), account_.mapped_bytes).value(),
                                   DecodeCheckpoints(checkpoints).value(), account_, 0, services_);
  }

  void Read(Pass pass) {
    producer_->Begin(pass);
    while (!producer_->Continue()) {
    }
  }

  void Store(Pass pass = Pass::kTotals) {
    Read(pass);
    Harvest harvest = pass == Pass::kLast ? producer_->Finish(Ending::kDeath) : producer_->Flush();
    for (const auto& [key, value] : harvest.checkpoints) checkpoints_[key] = value;
    for (const model::Row& row : std::move(harvest.draft).Complete().rows) {
      if (row.measure == model::measure::kTime) time_.Merge(row.aggregate);
      missing_.Merge(row.aggregate.missing);
    }
  }

  void Record(int spans) {
    for (int i = 0; i < spans; ++i) region_.RecordSpan(kName, 10);
  }

  TestRegion region_;
  recorder::Recorder recorder_;
  Producer::Services services_{"host", HostClock(), recorder_};
  Account account_{0, Quotas()};
  std::unique_ptr<Producer> producer_;
  std::map<std::string, std::string> checkpoints_;
  model::Aggregate time_;
  model::Missing missing_;
};

TEST_F(ProducerTest, FollowsARingRoundItsLapsAndIntoTheNext) {
  for (int turn = 0; turn < 10; ++turn) {
    Record(15);
    if (turn == 6) region_.AddRing();
    Record(15);
    Store();
  }
  EXPECT_EQ(time_.count, 300);
  EXPECT_EQ(time_.recorded.count, 300);
  EXPECT_EQ(time_.sum.Whole(), 3000);
  EXPECT_EQ(region_.slot().tail, region_.slot().head);
}

TEST_F(ProducerTest, ReadsAgainWhatWasReadAndNotStored) {
  Record(5);
  Store();
  Record(20);
  Read(Pass::kTotals);
  Restart();
  Record(5);
  Store();
  EXPECT_EQ(time_.count, 30);
  EXPECT_EQ(time_.recorded.count, 30);
}

TEST_F(ProducerTest, WhatWasOverwrittenSinceIsCountedAndNotRepeated) {
  Record(30);
  Read(Pass::kEvents);
  Restart();
  Record(30);
  Store();
  EXPECT_EQ(time_.count, 60);
  EXPECT_EQ(time_.recorded.count, 30);
  EXPECT_EQ(missing_.refused, 0);
}

TEST_F(ProducerTest, TheLastPassFindsACountThatWasNeverAnnounced) {
  Record(1);
  Store();
  region_.Count(kName, {10, 10, 0});
  Store();
  EXPECT_EQ(time_.count, 1);
  Store(Pass::kLast);
  EXPECT_EQ(time_.count, 2);
}

TEST_F(ProducerTest, AMalformedRecordCostsTheRestOfItsPassAndNoCount) {
  Record(2);
  region_.Publish(BytesOf(layout::SpanRecord{{.id = 99, .type = layout::EventType::kSpan}}));
  Record(3);
  Store();
  Record(4);
  Store();
  EXPECT_EQ(time_.count, 9);
  EXPECT_EQ(time_.recorded.count, 6);
  EXPECT_EQ(missing_.refused, 1);
  std::vector<Refusal> refusals;
  account_.ListRefusals(refusals);
  EXPECT_EQ(std::ranges::count(refusals, kMalformedReason, &Refusal::reason), 1);
}

TEST_F(ProducerTest, ADagsNameIsChargedForEachOperatorThatBearsIt) {
  constexpr uint32_t kOps = 100;
  std::string ops;
  for (uint32_t op = 0; op < kOps; ++op) ops += TextsOf({"Op", ""});
  region_.Define(layout::DefinitionType::kDag,
                 BytesOf(layout::DagDefinition{2, 3, kOps, 0}, std::array<uint32_t, kOps>{}) +
                     TextsOf({std::string(4000, 'n')}) + ops);
  Store();
  EXPECT_EQ(missing_.refused, 0);
  EXPECT_GT(account_.definition_bytes.used, 2 * kOps * 4000);
}

TEST_F(ProducerTest, TouchesNothingPastTheQuotaAndCatchesUpWhenThereIsRoom) {
  Record(2);
  Store();
  account_.mapped_bytes.limit = account_.mapped_bytes.used;
  const uint32_t untouched = region_.Allocate(1 << 18);
  region_.Define(layout::DefinitionType::kLedger,
                 BytesOf(layout::LedgerDefinition{0, untouched, 1 << 12}));
  Record(3);
  struct stat before = {};
  struct stat after = {};
  fstat(region_.fd(), &before);
  Store();
  fstat(region_.fd(), &after);
  EXPECT_EQ(after.st_blocks, before.st_blocks);
  EXPECT_EQ(time_.count, 5);
  EXPECT_EQ(time_.recorded.count, 2);

  account_.mapped_bytes.limit = Quotas().mapped_bytes;
  Store();
  EXPECT_EQ(time_.recorded.count, 5);
  producer_.reset();
  EXPECT_EQ(account_.mapped_bytes.used + account_.names.used + account_.definition_bytes.used, 0);
}

TEST(SourceClockTest, TicksKeepToTheMonotonicClockThroughAJumpOfTheWallClock) {
  HostClock host;
  const HostClock::Reading start = HostClock::Read();
  SourceClock clock(host, layout::Clock::kTsc, start);
  const int64_t start_ns = clock.Time(start.ticks);
  EXPECT_NEAR(start_ns, WallNs(), 60e9);

  wall_clock_jump_s = -3600;
  std::this_thread::sleep_for(std::chrono::milliseconds(50));
  clock.Update();
  const HostClock::Reading end = HostClock::Read();
  wall_clock_jump_s = 0;

  const auto elapsed_ns = static_cast<double>(end.monotonic_ns - start.monotonic_ns);
  EXPECT_NEAR(clock.Duration(end.ticks - start.ticks), elapsed_ns, elapsed_ns / 1000);
  EXPECT_NEAR(clock.Time(end.ticks) - start_ns, elapsed_ns, elapsed_ns / 1000);
  EXPECT_NEAR(clock.Time(end.monotonic_ns, layout::kInNanoseconds) - clock.Time(end.ticks), 0, 1e5);
}

TEST(FairQueueTest, UsersGetEqualTimeWhateverTheirItemsCostOrNumber) {
  struct Item {
    uid_t user;
    int64_t cost_ns;
  };
  std::vector<Item> items(100, {1, 50});
  items.push_back({2, 1});
  FairQueue<Item> queue;
  for (Item& item : items) queue.Push(item.user, &item);
  std::map<uid_t, int64_t> spent_ns;
  for (int turn = 0; turn < 5000; ++turn) {
    Item* item = queue.Pop();
    queue.Push(item->user, item);
    queue.Charge(item->user, item->cost_ns);
    spent_ns[item->user] += item->cost_ns;
  }
  EXPECT_NEAR(spent_ns[1], spent_ns[2], 50);
}

}  // namespace
}  // namespace ringside::ingest
