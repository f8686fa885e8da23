// Takes a file's events the way of live ones: through the reducers and the flight recorder.
#pragma once

#include <cstdint>

#include "daemon/import/content.h"
#include "daemon/model/update.h"

namespace ringside::importer {

struct TimeRange {
  int64_t first_ns = INT64_MAX;
  int64_t last_ns = INT64_MIN;
};

// Widens `range` to the process's events.
void Cover(const FileProcess& process, TimeRange& range);

// Moves all of the process's events by `shift_ns`, and uses them up. Its id and scope are set.
model::Update Replay(FileProcess process, int64_t shift_ns);

}  // namespace ringside::importer
