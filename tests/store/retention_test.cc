// Roll-up, retention and quotas.
#include "tests/store/fixture.h"

namespace ringside::store {
namespace {

constexpr int64_t kSmallStoreBytes = 2 << 20;

OwnerUse UseOf(const TestStore& test, const std::string& user) {
  return Must(Must(test.store->Read({user})).Owners()).at(0);
}

TEST(Retention, BucketsCoarsenWithAgeAndKeepTheirTotals) {
  const TestStore test;
  for (int i = 0; i < 720; ++i) test.Add(test.midnight_ns + (i * kBucketNs), {TimeRow("a", i)});
  const int64_t end_ns = test.midnight_ns + (2 * kHourNs);
  for (const auto& [age_ns, points] : std::initializer_list<std::pair<int64_t, size_t>>{
           {-2 * kHourNs, 720}, {0, 90 + 180}, {kHourNs, 120}, {7 * kHourNs, 2}}) {
    Must(test.store->Maintain(end_ns + age_ns));
    const RowSet series = test.Rows({.interval_ns = kBucketNs});
    EXPECT_EQ(series.rows.size(), points);
    EXPECT_EQ(CountOf(series), 720);
    EXPECT_EQ(series.rows.back().end_ns, end_ns);
  }
  const RowSet part = test.Rows({.window = {end_ns - kMinuteNs}});
  EXPECT_EQ(CountOf(part), 360);
  EXPECT_EQ(part.basis.window, (Window{end_ns - kHourNs, end_ns}));
}

TEST(Retention, ALongRunLosesOldDaysButNotItsTotals) {
  const TestStore test;
  for (int day = 59; day >= 0; --day) test.Add(test.now_ns - (day * kDayNs), ManyRows(2));
  Must(test.store->Maintain(test.now_ns + kMinuteNs));
  EXPECT_EQ(CountOf(test.Rows()), 120);
  EXPECT_NEAR(static_cast<double>(CountOf(test.Rows({.interval_ns = kDayNs}))), 61, 1);
  EXPECT_EQ(CountOf(test.Rows({.window = {test.now_ns - (9 * kDayNs)}})), 20);
  const RowSet widened = test.Rows({.window = {test.now_ns - (45 * kDayNs)}});
  EXPECT_EQ(CountOf(widened), 120);
  EXPECT_LE(widened.basis.window.value_or(Window{INT64_MAX}).since_ns, test.now_ns - (59 * kDayNs));
}

TEST(Retention, OnlyPermanentRowsOutliveTheirRuns) {
  TestStore test;
  model::Row use = TimeRow("kept", 1);
  use.permanent = true;
  for (int run = 0; run < 6; ++run) {
    test.scope.run = std::to_string(run);
    Must(test.store->Write(
        {.updates = {{test.scope, test.now_ns, {use, TimeRow("gone", 1)}, {{"hash", "text"}}}}}));
  }
  Must(test.store->Maintain(test.now_ns + (29 * kDayNs)));
  EXPECT_EQ(CountOf(test.Rows()), 12);
  Must(test.store->Maintain(test.now_ns + (31 * kDayNs)));
  Must(test.store->Maintain(test.now_ns + (3000 * kDayNs)));

  const RowSet set = test.Rows({.group_by = {.job = true, .run = true}});
  ASSERT_EQ(set.rows.size(), 1);
  EXPECT_EQ(set.rows[0].row.name, "kept");
  EXPECT_EQ(set.rows[0].row.aggregate.count, 6);
  EXPECT_EQ(set.rows[0].group, (model::Scope{.job = "job"}));
  EXPECT_TRUE(absl::IsNotFound(test.ReadAll().Definition("hash").status()));
}

TEST(Retention, ADaemonWithoutSettingsKeepsTheLimitsOfOneWithThem) {
  TestStore test;
  test.options.retention = std::chrono::days(90);
  test.Reopen();
  test.Add(test.now_ns, ManyRows(1));
  test.options = {.directory = test.options.directory, .adopts_stored_limits = true};
  test.Reopen();
  Must(test.store->Maintain(test.now_ns + (89 * kDayNs)));
  EXPECT_EQ(CountOf(test.Rows()), 1);
}

TEST(Retention, AFullStoreCoarsensBeforeItDeletes) {
  TestStore test(kSmallStoreBytes);
  test.options.maintains_itself = true;
  test.Reopen();
  const std::vector<model::Row> rows = ManyRows(500);
  for (int i = 0; i < 300; ++i) {
    test.Add(test.now_ns - ((300 - i) * kBucketNs), rows);
    ASSERT_LT(test.store->health().used_bytes, kSmallStoreBytes * 5 / 4);
  }
  Must(test.store->Maintain(test.now_ns));
  EXPECT_EQ(CountOf(test.Rows({.names = {{"name0"}}})), 300);
  EXPECT_EQ(CountOf(test.Rows({.interval_ns = kBucketNs})), 300 * 500);
  const std::filesystem::path file = test.store->health().file;
  test.store.reset();
  EXPECT_LE(file_size(file), kSmallStoreBytes);
}

TEST(Retention, TheSmallTimelinesOfManyProcessesGoBeforeAnyTotal) {
  TestStore test(kSmallStoreBytes);
  constexpr int kTimelineBytes = 500;
  constexpr int kWrites = 20;
  for (int i = 0; i < kWrites; ++i) {
    model::Update update{test.scope, test.now_ns, ManyRows(10)};
    update.states.push_back({"process", std::to_string(i), "exited"});
    for (int64_t bytes = 0; bytes < kSmallStoreBytes / 10; bytes += kTimelineBytes) {
      update.states.push_back({"timeline", std::to_string(i) + "/" + std::to_string(bytes),
                               std::string(kTimelineBytes, 'x'), /*host_only=*/true});
    }
    Must(test.store->Write({.updates = {update}}));
    Must(test.store->Maintain(test.now_ns));
    ASSERT_LE(test.store->health().used_bytes, kSmallStoreBytes);
  }
  EXPECT_EQ(CountOf(test.Rows()), 10 * kWrites);
  const Snapshot snapshot = test.ReadAll();
  EXPECT_EQ(Must(snapshot.States(Must(snapshot.Scopes()), "process")).size(), kWrites);
}

TEST(Retention, AFloodOfNamesIsMergedAndCostsNobodyElse) {
  TestStore test(kSmallStoreBytes);
  for (int i = 0; i < 10; ++i) test.Add(test.midnight_ns + (i * kHourNs), ManyRows(100));
  test.scope.owner = "flood";
  for (int i = 0; i < 12; ++i) {
    test.Add(test.now_ns, ManyRows(5000, std::to_string(i) + "-"));
    Must(test.store->Maintain(test.now_ns));
    ASSERT_LE(UseOf(test, "flood").bytes, kSmallStoreBytes / 2);
  }
  EXPECT_EQ(test.Rows({.interval_ns = kHourNs}, {.owner = "alice"}).rows.size(), 1000);
  EXPECT_EQ(CountOf(test.Rows({}, {.owner = "flood"})), 60000);
  EXPECT_GT(CountOf(test.Rows({.names = {{kOtherNames}}})), 30000);
  EXPECT_GT(UseOf(test, "flood").merged_series, 30000);
  EXPECT_EQ(UseOf(test, "alice").merged_series, 0);
}

TEST(Retention, AFloodOfRunsStatesOrDefinitionsCostsNobodyElse) {
  TestStore test(kSmallStoreBytes);
  test.Add(test.midnight_ns, ManyRows(100));
  test.scope.owner = "flood";
  for (int i = 0; i < 60; ++i) {
    test.scope.run = std::to_string(i);
    const std::string large = test.scope.run + std::string(100'000, 'x');
    Must(test.store->Write({.updates = {{test.scope,
                                         test.now_ns,
                                         ManyRows(1),
                                         {{test.scope.run, large}},
                                         {{"kind", test.scope.run, large}}}}}));
    Must(test.store->Maintain(test.now_ns));
    ASSERT_LE(test.store->health().used_bytes, kSmallStoreBytes);
  }
  EXPECT_EQ(CountOf(test.Rows({}, {.owner = "alice"})), 100);
  EXPECT_EQ(CountOf(test.Rows({}, {.owner = "flood"})) + UseOf(test, "flood").deleted_scopes, 60);
}

}  // namespace
}  // namespace ringside::store
