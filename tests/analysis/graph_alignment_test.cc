#include "daemon/analysis/graph_alignment.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <utility>

#include "daemon/analysis/graph_difference.h"

namespace ringside::analysis {
namespace {

stats::Graph GraphOfLetters(const std::string& letters) {
  stats::Graph graph;
  for (const char letter : letters) graph.nodes.push_back({.op = {letter}});
  return graph;
}

size_t LongestCommonLength(const std::string& a, const std::string& b) {
  std::vector lengths(a.size() + 1, std::vector<size_t>(b.size() + 1));
  for (size_t i = 0; i < a.size(); ++i) {
    for (size_t j = 0; j < b.size(); ++j) {
      lengths[i + 1][j + 1] =
          a[i] == b[j] ? lengths[i][j] + 1 : std::max(lengths[i][j + 1], lengths[i + 1][j]);
    }
  }
  return lengths.back().back();
}

TEST(GraphAlignment, PairsAsManyEqualNodesAsCanKeepTheirOrder) {
  std::mt19937 random(1);
  const auto letters = [&] {
    std::string text(random() % 14, ' ');
    for (char& letter : text) letter = static_cast<char>('a' + random() % 3);
    return text;
  };
  for (int round = 0; round < 3000; ++round) {
    const std::string before = letters();
    const std::string after = letters();
    const GraphAlignment alignment = AlignGraphs(GraphOfLetters(before), GraphOfLetters(after));
    size_t equal = 0;
    int64_t previous = -1;
    for (uint32_t was = 0; was < before.size(); ++was) {
      const uint32_t is = alignment.after_of[was];
      if (is == GraphAlignment::kNone) continue;
      ASSERT_GT(is, std::exchange(previous, is)) << before << " " << after;
      ASSERT_EQ(alignment.before_of[is], was);
      equal += before[was] == after[is] ? 1 : 0;
    }
    ASSERT_EQ(equal, LongestCommonLength(before, after)) << before << " " << after;
  }
}

TEST(GraphAlignment, LargeGraphsWithNothingInCommonGetAnAnswer) {
  EXPECT_EQ(GraphChange(GraphOfLetters(std::string(50'000, 'a')),
                        GraphOfLetters(std::string(50'001, 'b'))),
            "operator b added (and 50000 more); operator a removed (and 49999 more)");
}

}  // namespace
}  // namespace ringside::analysis
