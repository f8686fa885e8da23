#include "tensor_probe.h"

#include <ATen/core/function_schema.h>
#include <ATen/record_function.h>

namespace ringside::torch {
namespace {

void Visit(const c10::IValue& value, bool is_written, TensorProbe::Visitor visitor, void* context) {
  if (value.isList()) {
    for (const c10::IValue& item : value.toListRef()) Visit(item, is_written, visitor, context);
  } else if (value.isTensor()) {
    // Sparse tensors have no storage, and some kinds throw when asked for theirs.
    const c10::TensorImpl* tensor = value.unsafeToTensorImpl();
    if (c10::StorageImpl* storage = tensor->unsafe_storage().unsafeGetStorageImpl()) {
      visitor(context, {tensor, storage, is_written});
    }
  }
}

void VisitInputs(const void* record, TensorProbe::Visitor visitor, void* context) {
  const auto& function = *static_cast<const at::RecordFunction*>(record);
  const auto schema = function.operator_schema();
  const auto inputs = function.inputs();
  for (size_t i = 0; i < inputs.size(); ++i) {
    const bool is_described = schema && i < schema->arguments().size();
    const c10::AliasInfo* alias = is_described ? schema->arguments()[i].alias_info() : nullptr;
    Visit(inputs[i], alias != nullptr && alias->isWrite(), visitor, context);
  }
}

void VisitOutputs(const void* record, TensorProbe::Visitor visitor, void* context) {
  for (const c10::IValue& output : static_cast<const at::RecordFunction*>(record)->outputs()) {
    Visit(output, false, visitor, context);
  }
}

void Pin(void* storage) {
  c10::raw::weak_intrusive_ptr::incref(static_cast<c10::StorageImpl*>(storage));
}

void Unpin(void* storage) {
  c10::raw::weak_intrusive_ptr::decref(static_cast<c10::StorageImpl*>(storage));
}

}  // namespace

extern "C" __attribute__((visibility("default")))
const TensorProbe ringside_tensor_probe = {VisitInputs, VisitOutputs, Pin, Unpin};

}  // namespace ringside::torch
