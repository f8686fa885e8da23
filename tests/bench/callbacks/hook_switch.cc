// Takes the hooks out of PyTorch and puts them back, so that one process can time steps both ways.
// Two processes of the same program differ by more than the hooks cost.

#include <dlfcn.h>

#include <array>
#include <map>
#include <utility>
#include <vector>

#include "client/linking/loaded_objects.h"
#include "client/torch/pytorch_abi.h"

namespace {

using ringside::linking::Redirection;
using ringside::torch::Callback;
using ringside::torch::CallbackApi;
using ringside::torch::kSetThreadStateSymbol;
using ringside::torch::ObserverContext;
using ringside::torch::RecordFunction;
using ringside::torch::Scope;

CallbackApi pytorch;
void* set_thread_state = nullptr;
// What the hooks have registered, by the handle that they were given, with its present one.
std::map<CallbackApi::Handle, std::pair<Callback, CallbackApi::Handle>> hooks;
std::vector<CallbackApi::Handle> empty_handles;

CallbackApi::Handle AddHook(Callback callback) {
  const CallbackApi::Handle handle = pytorch.add(callback);
  hooks.try_emplace(handle, callback, handle);
  return handle;
}

void RemoveHook(CallbackApi::Handle handle) {
  pytorch.remove(hooks.at(handle).second);
  hooks.erase(handle);
}

}  // namespace

extern "C" {

// Comes before the hooks attach.
int WatchHooks(const char* library_path) {
  void* library = dlopen(library_path, RTLD_NOW);
  if (library == nullptr || !pytorch.Find(library)) return 0;
  set_thread_state = dlsym(library, kSetThreadStateSymbol);
  const std::array redirections = {
      Redirection{CallbackApi::kAddSymbol, reinterpret_cast<void*>(pytorch.add),
                  reinterpret_cast<void*>(AddHook)},
      Redirection{CallbackApi::kRemoveSymbol, reinterpret_cast<void*>(pytorch.remove),
                  reinterpret_cast<void*>(RemoveHook)}};
  return ringside::linking::Redirect(redirections) ? 1 : 0;
}

// Returns how many callbacks they had.
int TakeCallbacksOut() {
  for (const auto& [given, hook] : hooks) pytorch.remove(hook.second);
  return static_cast<int>(hooks.size());
}

void RestoreRebuilds() { ringside::linking::RedirectOwnCalls(set_thread_state, set_thread_state); }

// The floor of any observer of operators.
void AddEmptyCallbacks() {
  for (const Scope scope : {Scope::kFunction, Scope::kBackward, Scope::kUser}) {
    empty_handles.push_back(pytorch.add(
        {scope, [](const RecordFunction&) { return std::unique_ptr<ObserverContext>(); },
         [](const RecordFunction&, ObserverContext*) {}}));
  }
}

void PutCallbacksBack() {
  for (const CallbackApi::Handle handle : std::exchange(empty_handles, {})) pytorch.remove(handle);
  for (auto& [given, hook] : hooks) hook.second = pytorch.add(hook.first);
}

}  // extern "C"
