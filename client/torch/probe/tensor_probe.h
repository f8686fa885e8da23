// The only code that sees PyTorch's tensors. It works with no other build of PyTorch than the one
// whose headers it was compiled with, so it ships as source, and --dataflow compiles it.
#pragma once

namespace ringside::torch {

struct TensorUse {
  // Views are different tensors on one storage.
  const void* tensor;
  void* storage;
  // An input that the operator changes.
  bool is_written;
};

struct TensorProbe {
  using Visitor = void (*)(void* context, const TensorUse& use);

  // These take an at::RecordFunction, in its start and in its end callback.
  void (*visit_inputs)(const void* record, Visitor visitor, void* context);
  void (*visit_outputs)(const void* record, Visitor visitor, void* context);
  // Keeps a storage's address from being reused, but not its memory from being freed.
  void (*pin)(void* storage);
  void (*unpin)(void* storage);
};

// The name under which the compiled probe exports its TensorProbe.
inline constexpr char kTensorProbeSymbol[] = "ringside_tensor_probe";

}  // namespace ringside::torch
