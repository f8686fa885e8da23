// Steps, and the one sampler that all hooks share.
#pragma once

#include <ringside/hooks.h>

#include <array>
#include <atomic>
#include <cstdint>

#include "client/src/budget.h"

namespace ringside::client {

// What the program and its hooks have asked for. Forked children inherit it.
struct Hooks {
  struct Listener {
    ringside_listener callbacks = {};
    std::atomic<bool> ready;
    std::atomic<bool> told_recording;
  };

  std::array<Listener, 16> listeners;
  std::atomic<uint32_t> listener_count;
  std::atomic<bool> steps_are_manual;
};

// All zeros is its start.
//
// P1: one thread at a time decides and tells the listeners. Another that needs this done leaves a
//     request, which that thread serves before it stops; so nobody waits, and listeners may call
//     back.
class Sampler {
 public:
  // Bit 1 << origin is set for those that are neither paused nor sampled out.
  uint32_t Recording() const;
  void Charge(uint64_t cost_ns) { charged_ns_.fetch_add(cost_ns, std::memory_order_relaxed); }
  void MarkUnusual() { unusual_ = true; }

  void RestartFirstStep();
  void EndStep();
  // In place of the first EndStep that the program itself asks for.
  void TakeOverSteps();
  void Poll();
  void BeginCapture();
  void EndCapture();
  // Tells the listeners of a pause or a capture.
  void Update() { Request(kUpdate); }

  double Share() const { return Forced() ? 1 : budget_.share(); }

 private:
  static constexpr uint32_t kUpdate = 1;
  static constexpr uint32_t kStepEnded = 2;
  static constexpr uint32_t kServing = 4;

  void Request(uint32_t request);
  void Serve(bool step_ended);
  void EndStretch(uint64_t now_ticks, bool is_step);
  bool Forced() const;

  std::atomic<uint32_t> requests_;
  std::atomic<uint64_t> charged_ns_;
  std::atomic<bool> sampled_out_;
  std::atomic<bool> lifted_;
  // Not inherited: a forked worker never reaches the end of its parent's scope.
  std::atomic<int32_t> captures_;
  // What Recording() was when the listeners were last told, and when to look again regardless.
  std::atomic<uint32_t> told_;
  std::atomic<uint64_t> due_ticks_;

  std::atomic<uint64_t> steps_;
  std::atomic<uint64_t> last_step_ticks_;
  // Of the step in progress: the origins that were off at some time in it.
  std::atomic<uint32_t> interrupted_;
  std::atomic<bool> unusual_;

  // For the serving thread alone (P1).
  Budget budget_;
  bool told_forced_ = false;
  uint64_t stretch_start_ticks_;
  uint64_t window_ticks_;
  // Windows take over at this time unless a step comes first.
  uint64_t steps_overdue_ticks_;
  uint64_t served_step_ticks_;
  // A capture or a lift fell in the present stretch, so the budget does not pay for it.
  bool stretch_forced_;
};

}  // namespace ringside::client
