// Which segments answer a query, so that no occurrence is read twice and none is left out unsaid.
#pragma once

#include <vector>

#include "daemon/store/segment.h"
#include "daemon/store/snapshot.h"

namespace ringside::store {

// Also adds to `basis` what the segments cover.
std::vector<Segment> PlanScope(Connection& connection, const StoredScope& scope,
                               const RowQuery& query, Basis& basis);

}  // namespace ringside::store
