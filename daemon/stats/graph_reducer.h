// Counts graphs, and stores each one once. These words are stored: changing one needs a migration.
#pragma once

#include <memory>

#include "daemon/stats/reducer.h"

namespace ringside::stats {

// Rows under the graph's name: measure::kCount, and kGraphCompile if the time is known.
inline constexpr char kGraphKind[] = "graph";
inline constexpr char kGraphCompile[] = "compile";

namespace graph_attribute {
// From IdentityOf.
inline constexpr char kHash[] = "hash";
inline constexpr char kSite[] = "site";
inline constexpr char kFormat[] = "format";
inline constexpr char kNodes[] = "nodes";
inline constexpr char kDevice[] = "device";
// The hashes of definitions, all host-only: the text as recorded, the backend's text if that came
// too, and a ringside.v1.GraphContext.
inline constexpr char kText[] = "text";
inline constexpr char kBackend[] = "backend";
inline constexpr char kContext[] = "context";
}  // namespace graph_attribute

std::unique_ptr<Reducer> MakeGraphReducer();

}  // namespace ringside::stats
