// Puts an update's rows into the order of blocks.
#pragma once

#include <vector>

#include "daemon/model/update.h"
#include "daemon/store/segment.h"

namespace ringside::store {

// The rows are of one kind, and outlive the result. Those of the same series are merged.
SeriesSource SortedSeries(const std::vector<const model::Row*>& rows);

}  // namespace ringside::store
