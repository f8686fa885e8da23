#include "client/torch/thread_state.h"

#include <ringside/hooks.h>

#include "client/linking/loaded_objects.h"
#include "client/torch/pytorch_abi.h"

namespace ringside::torch {
namespace {

const ThreadState& (*get_thread_state)() = nullptr;
void (*set_thread_state)(const ThreadState&) = nullptr;

// A change of the global callbacks needs no rebuild here: each operator checks their version.
void SetThreadStateIfChanged(const ThreadState& wanted) {
  const ThreadState& present = get_thread_state();
  if (wanted.HasCallbacks() || present.HasCallbacks() || wanted.is_enabled != present.is_enabled) {
    set_thread_state(wanted);
  }
}

}  // namespace

void SkipNeedlessRebuilds(void* library) {
  if (linking::Resolve(library, kGetThreadStateSymbol, get_thread_state) &&
      linking::Resolve(library, kSetThreadStateSymbol, set_thread_state) &&
      linking::RedirectOwnCalls(reinterpret_cast<void*>(set_thread_state),
                                reinterpret_cast<void*>(SetThreadStateIfChanged))) {
    ringside_set_fact(RINGSIDE_TEXT("torch.rebuilds"), RINGSIDE_TEXT("skipped"));
  }
}

}  // namespace ringside::torch
