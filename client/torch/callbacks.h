// Keeps those callbacks registered with PyTorch that the sampler and the dataflow ask for.
#pragma once

#include "client/torch/probe/tensor_probe.h"
#include "client/torch/pytorch_abi.h"

namespace ringside::torch {

// Comes once. The probe may be null.
void AttachCallbacks(const CallbackApi& api, const TensorProbe* probe);

}  // namespace ringside::torch
