#include "client/torch/dataflow.h"

#include "client/torch/guarded.h"

namespace ringside::torch {

Dataflow::~Dataflow() {
  for (const auto& [storage, writer] : writers_) probe_.unpin(storage);
}

void Dataflow::AddInputs(uint64_t op, const RecordFunction& record) {
  op_ = op;
  const auto visitor = [](void* self, const TensorUse& use) {
    Guarded([&] { static_cast<Dataflow*>(self)->AddInput(use); });
  };
  probe_.visit_inputs(&record, visitor, this);
}

void Dataflow::AddOutputs(uint64_t op, const RecordFunction& record) {
  op_ = op;
  const auto visitor = [](void* self, const TensorUse& use) {
    Guarded([&] { static_cast<Dataflow*>(self)->AddOutput(use); });
  };
  probe_.visit_outputs(&record, visitor, this);
}

void Dataflow::AddInput(const TensorUse& use) {
  // A tensor that we have not met was not made by a view in this step.
  View& view = views_[use.tensor];
  if (view.storage != use.storage) view = {use.storage};
  view.last_reader = op_;
  DependOn(view.maker);
  uint64_t& writer = Track(use.storage).first;
  DependOn(writer);
  if (use.is_written) writer = op_;
}

void Dataflow::AddOutput(const TensorUse& use) {
  const auto [writer, is_new] = Track(use.storage);
  if (is_new) writer = op_;
  // An operator that returns its input, as `aten::to` may, has made nothing.
  View& view = views_[use.tensor];
  if (view.storage != use.storage || view.last_reader != op_) view = {use.storage, op_};
}

void Dataflow::DependOn(uint64_t producer) {
  if (producer == 0 || producer == op_) return;
  if (edges_.empty() || edges_.back() != Edge(producer, op_)) edges_.emplace_back(producer, op_);
}

std::pair<uint64_t&, bool> Dataflow::Track(void* storage) {
  const auto [entry, is_new] = writers_.try_emplace(storage);
  if (is_new) probe_.pin(storage);
  return {entry->second, is_new};
}

}  // namespace ringside::torch
