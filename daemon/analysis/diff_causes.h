// The differences between two runs that are not times, but may explain them.
#pragma once

#include <absl/status/status.h>

#include "daemon/analysis/changes.h"
#include "daemon/analysis/finding.h"

namespace ringside::analysis {

// One side of a comparison.
struct ComparedRun {
  Context context;
  Launch launch;
  Profile profile;
};

// Whether they had the same versions and thread counts.
bool HaveSameSettings(const Launch& before, const Launch& after);

absl::Status FindCauses(const ComparedRun& before, const ComparedRun& after,
                        const Comparison& comparison, Findings& causes);

}  // namespace ringside::analysis
