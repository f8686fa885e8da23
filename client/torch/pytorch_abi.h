// What the hooks need of PyTorch's binary interface, written out so that one build serves every
// version. Nothing promises these layouts: the Python glue gates their use by version.
#pragma once

#include <dlfcn.h>

#include <array>
#include <cstdint>
#include <memory>

namespace ringside::torch {

// at::RecordFunction.
struct RecordFunction;

// at::ObserverContext. PyTorch deletes it after the end callback.
struct ObserverContext {
  virtual ~ObserverContext() = default;
};

// at::RecordScope.
enum class Scope : uint8_t { kFunction = 0, kBackward = 1, kTorchScript = 2, kUser = 7 };

// at::RecordFunctionCallback. A record's scope can be read only by inline code, so each callback
// serves one scope.
struct Callback {
  using Start = std::unique_ptr<ObserverContext> (*)(const RecordFunction&);
  using End = void (*)(const RecordFunction&, ObserverContext*);

  Callback(Scope scope, Start on_start, End on_end) : start(on_start), end(on_end) {
    scopes[static_cast<size_t>(scope)] = true;
  }

  Start start;
  End end;
  double sampling_probability = 1;
  std::array<bool, 10> scopes = {};
  bool needs_inputs = false;
  bool needs_outputs = false;
  bool needs_ids = false;
};
static_assert(sizeof(Callback) == 40);

// Looks in a library and all that it depends on.
template <typename Function>
bool FindSymbol(void* library, const char* mangled_name, Function*& function) {
  function = reinterpret_cast<Function*>(dlsym(library, mangled_name));
  return function != nullptr;
}

struct CallbackApi {
  using Handle = uint64_t;

  bool Find(void* library) {
    return FindSymbol(library, "_ZN2at17addGlobalCallbackENS_22RecordFunctionCallbackE", add) &&
           FindSymbol(library, "_ZN2at14removeCallbackEm", remove) &&
           FindSymbol(library, "_ZNK2at14RecordFunction4nameEv", name) &&
           FindSymbol(library, "_ZNK2at14RecordFunction7isAsyncEv", is_async) &&
           FindSymbol(library, "_ZN2at15get_num_threadsEv", thread_count);
  }

  Handle (*add)(Callback) = nullptr;
  void (*remove)(Handle) = nullptr;
  // The text's address is reused for other names.
  const char* (*name)(const RecordFunction*) = nullptr;
  bool (*is_async)(const RecordFunction*) = nullptr;
  int (*thread_count)() = nullptr;
};

}  // namespace ringside::torch
