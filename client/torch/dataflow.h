// Follows tensors through one step, to find which operators depend on which.
#pragma once

#include <cstddef>
#include <cstdint>
#include <unordered_map>
#include <utility>
#include <vector>

#include "client/torch/probe/tensor_probe.h"
#include "client/torch/pytorch_abi.h"

namespace ringside::torch {

// Operators are the outermost ones, known by any number but 0. What the operators inside one read
// and write counts as its own.
class Dataflow {
 public:
  using Edge = std::pair<uint64_t, uint64_t>;

  explicit Dataflow(const TensorProbe& probe) : probe_(probe) {}
  Dataflow(const Dataflow&) = delete;
  Dataflow& operator=(const Dataflow&) = delete;
  ~Dataflow();

  // Returns a mark for AddOutputs of the same call, which tells new storage from that of inputs.
  size_t AddInputs(uint64_t op, const RecordFunction& record);
  void AddOutputs(uint64_t op, const RecordFunction& record, size_t mark);

  // From producer to consumer. They may repeat.
  const std::vector<Edge>& edges() const { return edges_; }

 private:
  struct Storage {
    // How many we had met before it.
    size_t number = 0;
    // 0 if that was before the step.
    uint64_t writer = 0;
  };

  struct View {
    void* storage = nullptr;
    uint64_t maker = 0;
    uint64_t last_reader = 0;
  };

  void AddInput(const TensorUse& use);
  void AddOutput(const TensorUse& use);
  void DependOn(uint64_t producer);
  Storage& Track(void* storage);

  const TensorProbe& probe_;
  // Of the call that is being visited.
  uint64_t op_ = 0;
  size_t mark_ = 0;
  // Each key is pinned.
  std::unordered_map<void*, Storage> storages_;
  // A view depends on whoever made it, but writes nothing: else `aten::t` would produce weights.
  std::unordered_map<const void*, View> views_;
  std::vector<Edge> edges_;
};

}  // namespace ringside::torch
