#include "client/torch/step_detector.h"

#include <gtest/gtest.h>

#include <string>

namespace ringside::torch {
namespace {

// Each letter is an optimizer's step. The answer has "|" where a step ends, and "!" where the last
// one turns out to have ended early.
std::string Steps(const std::string& optimizers) {
  StepDetector detector;
  std::string steps;
  for (const char optimizer : optimizers) {
    steps += optimizer;
    const StepDetector::Verdict verdict = detector.OptimizerStepped(optimizer);
    if (verdict == StepDetector::Verdict::kStepEnds) steps += '|';
    if (verdict == StepDetector::Verdict::kStepEndedEarly) steps += '!';
  }
  return steps;
}

TEST(StepDetectorTest, EndsEachRoundOfOptimizersOnce) {
  EXPECT_EQ(Steps("aaa"), "a|a|a|");
  EXPECT_EQ(Steps("ababab"), "a|b!ab|ab|");
  EXPECT_EQ(Steps("abcabcabc"), "a|b!c!abc|abc|");
}

TEST(StepDetectorTest, FollowsOptimizersThatAreReplaced) {
  EXPECT_EQ(Steps("aabb"), "a|a|b|b|");
  EXPECT_EQ(Steps("ababcdcdcd"), "a|b!ab|c|d!cd|cd|");
}

TEST(StepDetectorTest, KeepsToTheFrequentOptimizerBesideARareOne) {
  EXPECT_EQ(Steps("aaabaaabaaab"), "a|a|a|b|a|a|a|ba|a|a|b");
  EXPECT_EQ(Steps("aabbaabb"), "a|a|b|b|a|a|b|b|");
}

}  // namespace
}  // namespace ringside::torch
