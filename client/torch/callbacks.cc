#include "client/torch/callbacks.h"

#include <pthread.h>
#include <ringside/hooks.h>

#include <array>
#include <mutex>
#include <utility>

#include "client/torch/calls.h"

namespace ringside::torch {
namespace {

// Callbacks for operators cost even when they do nothing, so they are removed while sampled out.
class OperatorSwitch {
 public:
  explicit OperatorSwitch(const CallbackApi& api) : api_(api) {}

  void SetRecording(bool is_recording) {
    const std::lock_guard lock(mutex_);
    if (!is_recording && !std::exchange(has_missed_, true)) SetFact("sampled");
    Apply(is_recording);
  }

  void Refresh() {
    const std::lock_guard lock(mutex_);
    Apply(is_recording_);
  }

  // A fork must not copy PyTorch's lock while a change of ours holds it.
  std::mutex& mutex() { return mutex_; }

  static void SetFact(const char* coverage) {
    ringside_set_fact(RINGSIDE_TEXT("torch.operators"), RINGSIDE_TEXT(coverage));
  }

 private:
  void Apply(bool is_recording) {
    const bool has_tensors = is_recording && StepNeedsTensors();
    if (is_recording == is_recording_ && has_tensors == has_tensors_) return;
    if (is_recording_) {
      for (const CallbackApi::Handle handle : handles_) api_.remove(handle);
    }
    is_recording_ = is_recording;
    has_tensors_ = has_tensors;
    if (!is_recording) return;
    Callback function(Scope::kFunction, has_tensors ? StartOperatorWithTensors : StartOperator,
                      EndCall);
    function.needs_inputs = function.needs_outputs = has_tensors;
    handles_ = {api_.add(function), api_.add({Scope::kBackward, StartOperator, EndCall}),
                api_.add({Scope::kTorchScript, StartTorchScript, EndCall})};
  }

  const CallbackApi api_;
  std::mutex mutex_;
  bool is_recording_ = false;
  bool has_tensors_ = false;
  bool has_missed_ = false;
  std::array<CallbackApi::Handle, 3> handles_ = {};
};

// Never freed: operators may run while the process exits.
OperatorSwitch* operator_switch = nullptr;

// The sampler has no thread, and a program may have neither steps nor scopes. PyTorch skips a rare
// callback by counting down, at no cost that could be measured.
Callback Heartbeat() {
  const auto poll = [](const RecordFunction&) -> std::unique_ptr<ObserverContext> {
    ringside_poll();
    return nullptr;
  };
  Callback heartbeat(Scope::kFunction, poll, nullptr);
  heartbeat.sampling_probability = 1.0 / 512;
  return heartbeat;
}

}  // namespace

void AttachCallbacks(const CallbackApi& api, const TensorProbe* probe) {
  PrepareCalls(api, probe);
  operator_switch = new OperatorSwitch(api);
  const auto unlock = [] { operator_switch->mutex().unlock(); };
  pthread_atfork([] { operator_switch->mutex().lock(); }, unlock, unlock);
  api.add({Scope::kUser, StartUserScope, EndCall});
  api.add(Heartbeat());

  OperatorSwitch::SetFact("all");
  operator_switch->SetRecording(true);
  const ringside_listener listener = {
      .origin = RINGSIDE_ORIGIN_OPERATOR,
      .affects = "span",
      .on_change = [](void*, int recording) { operator_switch->SetRecording(recording != 0); },
      .on_step =
          [](void*, uint64_t start_ticks, uint64_t end_ticks, int whole, int unusual) {
            EndStep(start_ticks, end_ticks, whole != 0, unusual != 0);
            operator_switch->Refresh();
          }};
  if (ringside_listen(&listener) <= 0) operator_switch->SetRecording(false);
}

}  // namespace ringside::torch
