// The reducers of the kinds in daemon/model/kinds.h.
#pragma once

#include <memory>

#include "daemon/stats/reducer.h"

namespace ringside::stats {

std::unique_ptr<Reducer> MakeSpanReducer();
std::unique_ptr<Reducer> MakePerStepReducer();
std::unique_ptr<Reducer> MakeValueReducer();
std::unique_ptr<Reducer> MakeStepReducer();
std::unique_ptr<Reducer> MakeUsageReducer();
std::unique_ptr<Reducer> MakeLossReducer();
std::unique_ptr<Reducer> MakeProcessReducer();
// A small ringside.v1.Process, serialized, for a process that has not been flushed yet.
std::string SketchOf(const model::Process& process, int64_t now_ns);

}  // namespace ringside::stats
