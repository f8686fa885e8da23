// The time of each step in each phase: rows of kind kStep, named as in model/phases.h.
#pragma once

#include <memory>

#include "daemon/stats/reducer.h"

namespace ringside::stats {

std::unique_ptr<Reducer> MakePhaseReducer();

}  // namespace ringside::stats
