#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "client/src/budget.h"
#include "client/src/digest.h"
#include "client/src/encoder.h"

namespace ringside::client {
namespace {

constexpr double kStepNs = 1e7;

// Which of `steps` are recorded, when each costs `cost_ns` and is charged `delay` steps late.
std::vector<bool> Simulate(double share, double cost_ns, int steps, int delay = 0) {
  Budget budget;
  budget.Start(share, 1);
  std::vector<bool> recorded;
  for (int step = 0; step < steps; ++step) {
    recorded.push_back(budget.Pick());
    budget.Book(kStepNs, step >= delay && recorded[step - delay] ? cost_ns : 0, recorded.back());
  }
  return recorded;
}

TEST(Budget, RecordsAShortRunWhole) {
  EXPECT_THAT(Simulate(0.0025, 2e6, 250), testing::Each(true));
}

TEST(Budget, RecordsAllOfWhatIsCheapEnough) {
  EXPECT_THAT(Simulate(0.0025, 0.002 * kStepNs, 100'000), testing::Each(true));
}

TEST(Budget, KeepsToItsShareAfterTheHeadStart) {
  constexpr int kSteps = 400'000;
  for (const double cost_ns : {1e5, 2e6}) {
    for (const int delay : {0, 20}) {
      const std::vector<bool> recorded = Simulate(0.0025, cost_ns, kSteps, delay);
      const double spent_ns = cost_ns * static_cast<double>(std::ranges::count(recorded, true));
      EXPECT_NEAR((spent_ns - 5e8) / (kSteps * kStepNs), 0.0025, 0.00005)
          << cost_ns << " " << delay;
    }
  }
}

TEST(Budget, FavoursNoRhythm) {
  // One step in ten is affordable, so a fixed stride would see one phase of ten only.
  const std::vector<bool> recorded = Simulate(0.0025, 0.025 * kStepNs, 200'000);
  std::array<int, 10> by_phase = {};
  for (size_t step = 100'000; step < recorded.size(); ++step) {
    by_phase[step % 10] += recorded[step] ? 1 : 0;
  }
  EXPECT_THAT(by_phase, testing::Each(testing::AllOf(testing::Gt(850), testing::Lt(1150))));
}

TEST(Budget, AllAndNothingIgnoreTheCost) {
  EXPECT_THAT(Simulate(1, 1e9, 100), testing::Each(true));
  EXPECT_THAT(Simulate(0, 1, 100), testing::Each(false));
}

TEST(Budget, ParsesPercentages) {
  EXPECT_DOUBLE_EQ(ParseBudget("2%"), 0.02);
  EXPECT_DOUBLE_EQ(ParseBudget(".5"), 0.005);
  EXPECT_DOUBLE_EQ(ParseBudget("1e-2%"), 0.0001);
  EXPECT_EQ(ParseBudget("all"), 1);
  EXPECT_EQ(ParseBudget("0"), 0);
  for (const char* bad : {"", "%", "-1%", "1.2.3", "some"}) EXPECT_EQ(ParseBudget(bad), 0.0025);
}

TEST(Digest, EachHalfTellsSimilarTextsApart) {
  std::vector<uint64_t> halves;
  const auto add = [&](const std::string& text) {
    const Digest digest = Digest().Add(text);
    halves.insert(halves.end(), {digest.low, digest.high});
  };
  for (size_t size = 0; size <= 50; ++size) {
    add(std::string(size, '\0'));
    for (size_t bit = 0; bit < size * 8; ++bit) {
      std::string text(size, '\0');
      text[bit / 8] = static_cast<char>(1 << bit % 8);
      add(text);
    }
  }
  for (int number = 0; number < 20'000; ++number) add("layer." + std::to_string(number));
  std::ranges::sort(halves);
  EXPECT_EQ(std::ranges::adjacent_find(halves), halves.end());
  EXPECT_NE(Digest().Add("ab").Add("c"), Digest().Add("a").Add("bc"));
}

TEST(SortedPairs, SortsAndKeepsTheLastOfAKey) {
  const std::array<ringside_pair, 3> pairs = {
      {{Text("b"), Text("1")}, {Text("a"), Text("2")}, {Text("b"), Text("3")}}};
  const SortedPairs sorted(pairs.data(), pairs.size());
  EXPECT_THAT(std::vector(sorted.Items().begin(), sorted.Items().end()),
              testing::ElementsAre(&pairs[1], &pairs[2]));
}

TEST(SortedPairs, KeepsTheFirstKeysPastTheLimit) {
  std::vector<std::string> keys;
  for (int number = 199; number >= 100; --number) keys.push_back(std::to_string(number));
  std::vector<ringside_pair> pairs;
  pairs.reserve(keys.size());
  for (const std::string& key : keys) pairs.push_back({Text(key), {}});
  const SortedPairs sorted(pairs.data(), pairs.size());
  EXPECT_TRUE(sorted.WasCut());
  EXPECT_EQ(View(sorted.Items().front()->key), "100");
  EXPECT_EQ(View(sorted.Items().back()->key), "163");
}

}  // namespace
}  // namespace ringside::client
