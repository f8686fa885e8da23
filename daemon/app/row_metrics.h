// The metrics that are made of stored rows. docs/metrics.md lists them.
#pragma once

#include <memory>

#include "daemon/export/tally.h"
#include "daemon/store/store.h"

namespace ringside::app {

// Counts all that the store takes from now on, and the usage that it has already.
std::shared_ptr<exporting::Tally> StartTally(store::Store& store);

}  // namespace ringside::app
