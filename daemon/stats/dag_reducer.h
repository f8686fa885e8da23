// The statistics of DAG runs: operators, operator types and the critical path.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "daemon/stats/reducer.h"

namespace ringside::stats {

std::unique_ptr<Reducer> MakeDagReducer();

// Equal for DAGs that agree in name, operators and edges, whatever the order of the edges.
model::Definition DefinitionOf(const model::Dag& dag);

// An empty row of one operator of the DAG of that name, whose definition has that hash.
model::Row DagOpRow(const std::string& dag, const std::string& hash, uint32_t op,
                    const std::string& op_type, const char* measure);

}  // namespace ringside::stats
