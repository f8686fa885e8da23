// The statistics of GPU work: kernels, transfers, devices, and who launched what.
#pragma once

#include <memory>

#include "daemon/stats/reducer.h"

namespace ringside::stats {

// It sleeps until the source has a name of GPU work or one of the CUDA collector's values, which
// must be before the first span that launches anything.
std::unique_ptr<Reducer> MakeGpuReducer();

}  // namespace ringside::stats
