#include <gtest/gtest.h>

#include "daemon/export/pusher.h"
#include "daemon/export/tally.h"
#include "daemon/store/periods.h"

namespace ringside::exporting {
namespace {

using std::chrono::milliseconds;

TEST(Backoff, DoublesUpToThreeIntervalsWithJitter) {
  const milliseconds interval(10'000);
  EXPECT_EQ(WaitAfter(0, interval, 0), milliseconds(9'000));
  EXPECT_EQ(WaitAfter(0, interval, 1), interval);
  EXPECT_EQ(WaitAfter(1, interval, 1), milliseconds(500));
  EXPECT_EQ(WaitAfter(2, interval, 1), milliseconds(1'000));
  EXPECT_EQ(WaitAfter(1'000'000, interval, 0), milliseconds(15'000));
  EXPECT_EQ(WaitAfter(1'000'000, interval, 1), milliseconds(30'000));
  EXPECT_EQ(WaitAfter(1'000'000, std::chrono::hours(1), 1), milliseconds(60'000));
}

model::Update NamesOf(const std::string& owner, const std::string& job, int count) {
  model::Update update{.scope = {.owner = owner, .job = job}};
  for (int i = 0; i < count; ++i) {
    update.rows.push_back({"span", std::to_string(i), "time"});
    update.rows.back().aggregate.Add(i);
  }
  return update;
}

// The count of each user, job and name.
std::map<std::string, double> CountsOf(Tally& tally) {
  std::map<std::string, double> counts;
  const std::vector<Metric> metrics = tally.Metrics();
  for (const Point& point : metrics.at(0).points) {
    counts[point.labels[0].second + "/" + point.labels[1].second + "/" + point.labels[2].second] =
        point.value;
  }
  return counts;
}

TEST(Tally, KeepsAUsersHeaviestNamesAndMakesRoomOnceTheyAreIdle) {
  Tally tally(
      {{"span", "time", "span", MetricRule::Part::kCount, {"calls", MetricType::kCounter}}});
  const std::vector updates = {NamesOf("flood", "old", 3000), NamesOf("alice", "job", 1)};
  tally.Add(updates, 1);
  tally.Add(updates, 2);
  std::map<std::string, double> counts = CountsOf(tally);
  EXPECT_EQ(counts.size(), Tally::kMaxSeriesOfUser + 2);
  EXPECT_EQ(counts["flood/old/1000"], 2);
  EXPECT_EQ(counts["flood/(other)/(other)"], 2000);
  EXPECT_EQ(counts["alice/job/0"], 2);

  tally.Add(std::vector{NamesOf("flood", "new", 1)}, 2 * store::kHourNs);
  EXPECT_EQ(CountsOf(tally), (std::map<std::string, double>{{"flood/new/0", 1}}));
}

TEST(Tally, CutsLongLabelsBetweenCharactersAndKeepsThemDistinct) {
  std::string name;
  for (int i = 0; i < 400; ++i) name += "é";
  EXPECT_EQ(LabelOf(name + "a").substr(184, 3), "é~");
  EXPECT_NE(LabelOf(name + "a"), LabelOf(name + "b"));
}

}  // namespace
}  // namespace ringside::exporting
