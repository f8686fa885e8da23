// Kernels, transfers and devices.
#pragma once

#include <absl/status/status.h>

#include "daemon/analysis/context.h"

namespace ringside::v1 {
class KernelsRequest;
class KernelsResponse;
}  // namespace ringside::v1

namespace ringside::analysis {

absl::Status ViewKernels(const Context& context, const v1::KernelsRequest& request,
                         v1::KernelsResponse& response);

}  // namespace ringside::analysis
