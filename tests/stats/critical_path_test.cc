#include "daemon/stats/critical_path.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <random>
#include <vector>

namespace ringside::stats {
namespace {

using Edges = std::vector<CriticalPath::Edge>;
using testing::ElementsAre;

// Relaxes every edge until nothing moves.
double LongestChain(const std::vector<double>& durations, const Edges& edges) {
  std::vector<double> ends = durations;
  for (bool moved = true; std::exchange(moved, false);) {
    for (const auto& [from, to] : edges) {
      if (ends[from] + durations[to] <= ends[to]) continue;
      ends[to] = ends[from] + durations[to];
      moved = true;
    }
  }
  return std::ranges::max(ends);
}

double LongestChainWith(std::vector<double> durations, const Edges& edges, size_t op,
                        double duration) {
  durations[op] = duration;
  return LongestChain(durations, edges);
}

TEST(CriticalPathTest, AgreesWithTheDefinitionsOnRandomDags) {
  std::mt19937 random(1);  // NOLINT(cert-msc*): the same cases every time.
  for (int trial = 0; trial < 1500; ++trial) {
    const uint32_t count = 1 + (random() % 24);
    std::vector<uint32_t> ids(count);
    std::iota(ids.begin(), ids.end(), 0);
    std::ranges::shuffle(ids, random);
    Edges edges;
    for (uint32_t tries = random() % (3 * count); tries > 0; --tries) {
      const uint32_t from = random() % count;
      const uint32_t to = from + 1 + (random() % (trial % 2 == 0 ? 2 : count));
      if (to < count) edges.emplace_back(ids[from], ids[to]);
    }
    CriticalPath path(count, edges);
    ASSERT_TRUE(path.cycle().empty());

    // Few distinct durations make ties, and zeros.
    for (const uint32_t most : {3U, 1000U}) {
      std::vector<double> durations(count);
      std::ranges::generate(durations, [&] { return random() % most; });
      const double length = LongestChain(durations, edges);
      ASSERT_EQ(path.Measure(durations), length);
      for (uint32_t op = 0; op < count; ++op) {
        const auto [slack, gain] = path.ops()[op];
        ASSERT_EQ(gain, length - LongestChainWith(durations, edges, op, 0)) << trial;
        ASSERT_EQ(LongestChainWith(durations, edges, op, durations[op] + slack + 1), length + 1);
      }
    }
  }
}

TEST(CriticalPathTest, HandlesALongChainWithManyLongDetours) {
  constexpr uint32_t kLength = 100'000;
  Edges edges;
  for (uint32_t op = 0; op + 1 < kLength; ++op) edges.emplace_back(op, op + 1);
  for (uint32_t op = 0; op < kLength / 2; ++op) edges.emplace_back(op, op + (kLength / 2));
  // This one bypasses operator 7, and is shorter by 3.
  edges.emplace_back(6, kLength);
  edges.emplace_back(kLength, 8);
  std::vector<double> durations(kLength + 1, 10);
  durations[kLength] = 7;

  CriticalPath path(kLength + 1, edges);
  EXPECT_EQ(path.Measure(durations), 10.0 * kLength);
  EXPECT_EQ(path.ops()[7].gain, 3);
  EXPECT_EQ(path.ops()[kLength / 2].gain, 10);
  EXPECT_EQ(path.ops()[kLength].slack, 3);
}

TEST(CriticalPathTest, NamesACycleAndNotWhatHangsOnIt) {
  EXPECT_THAT(CriticalPath(6, Edges{{0, 3}, {3, 1}, {1, 2}, {2, 3}, {2, 4}, {4, 5}}).cycle(),
              ElementsAre(1, 2, 3));
  EXPECT_THAT(CriticalPath(2, Edges{{0, 1}, {1, 1}}).cycle(), ElementsAre(1));
}

TEST(CriticalPathTest, AnEmptyDagHasNoLength) { EXPECT_EQ(CriticalPath(0, {}).Measure({}), 0); }

}  // namespace
}  // namespace ringside::stats
