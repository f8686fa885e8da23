#include "client/torch/dataflow.h"

#include "client/torch/guarded.h"

namespace ringside::torch {

Dataflow::~Dataflow() {
  for (const auto& [address, storage] : storages_) probe_.unpin(address);
}

size_t Dataflow::AddInputs(uint64_t op, const RecordFunction& record) {
  op_ = op;
  const auto visitor = [](void* self, const TensorUse& use) {
    Guarded([&] { static_cast<Dataflow*>(self)->AddInput(use); });
  };
  probe_.visit_inputs(&record, visitor, this);
  return storages_.size();
}

void Dataflow::AddOutputs(uint64_t op, const RecordFunction& record, size_t mark) {
  op_ = op;
  mark_ = mark;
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
  uint64_t& writer = Track(use.storage).writer;
  DependOn(writer);
  if (use.is_written) writer = op_;
}

void Dataflow::AddOutput(const TensorUse& use) {
  if (Storage& storage = Track(use.storage); storage.number >= mark_) storage.writer = op_;
  // An operator that returns its input, as `aten::to` may, has made nothing.
  View& view = views_[use.tensor];
  if (view.storage != use.storage || view.last_reader != op_) view = {use.storage, op_};
}

void Dataflow::DependOn(uint64_t producer) {
  if (producer == 0 || producer == op_) return;
  if (edges_.empty() || edges_.back() != Edge(producer, op_)) edges_.emplace_back(producer, op_);
}

Dataflow::Storage& Dataflow::Track(void* storage) {
  const auto [entry, is_new] = storages_.try_emplace(storage, Storage{storages_.size()});
  if (is_new) probe_.pin(storage);
  return entry->second;
}

}  // namespace ringside::torch
