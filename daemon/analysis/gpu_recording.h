// For how much of the selected time GPU work was recorded.
#pragma once

#include <absl/status/statusor.h>

#include <optional>

#include "daemon/analysis/context.h"
#include "ringside/v1/kernels.pb.h"

namespace ringside::analysis {

// Absent where no CUDA collector ran.
absl::StatusOr<std::optional<v1::GpuRecording>> ReadGpuRecording(const Context& context);

}  // namespace ringside::analysis
