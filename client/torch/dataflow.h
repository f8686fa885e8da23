// Follows tensors through one step, to find which operators depend on which.
#pragma once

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

  void AddInputs(uint64_t op, const RecordFunction& record);
  void AddOutputs(uint64_t op, const RecordFunction& record);

  // From producer to consumer. They may repeat.
  const std::vector<Edge>& edges() const { return edges_; }

 private:
  struct View {
    void* storage = nullptr;
    uint64_t maker = 0;
    uint64_t last_reader = 0;
  };

  void AddInput(const TensorUse& use);
  void AddOutput(const TensorUse& use);
  void DependOn(uint64_t producer);
  // Returns the storage's last writer, 0 if it is older than the step, and whether it is new to us.
  std::pair<uint64_t&, bool> Track(void* storage);

  const TensorProbe& probe_;
  uint64_t op_ = 0;
  // Each key is pinned.
  std::unordered_map<void*, uint64_t> writers_;
  // A view depends on whoever made it, but writes nothing: else `aten::t` would produce weights.
  std::unordered_map<const void*, View> views_;
  std::vector<Edge> edges_;
};

}  // namespace ringside::torch
