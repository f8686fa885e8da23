// Finds the ends of training steps in the order in which optimizers step.
#pragma once

#include <cstdint>
#include <unordered_map>

namespace ringside::torch {

// A step lasts while no optimizer steps twice. It has to be ended before the next one begins, so
// each optimizer is expected to be followed by the one that followed it last time.
class StepDetector {
 public:
  enum class Verdict : uint8_t {
    kStepGoesOn,
    kStepEnds,
    // The first of several new optimizers was taken for the only one, and has ended their step.
    kStepEndedEarly,
  };

  Verdict OptimizerStepped(uint64_t optimizer);

 private:
  struct History {
    uint64_t follower = 0;
    uint64_t last_step = 0;
    // Whether its last step came right after another of its own.
    bool repeated = false;
  };

  std::unordered_map<uint64_t, History> histories_;
  uint64_t step_ = 1;
  uint64_t previous_ = 0;
  bool previous_was_new_ = false;
};

}  // namespace ringside::torch
