// Findings that both `doctor` and the report on a run make.
#pragma once

#include <absl/status/status.h>

#include <string>
#include <vector>

#include "daemon/analysis/context.h"
#include "daemon/analysis/coverage.h"
#include "daemon/analysis/launches.h"
#include "ringside/v1/findings.pb.h"

namespace ringside::analysis {

using Findings = google::protobuf::RepeatedPtrField<v1::Finding>;

// See ringside.v1.Finding.
struct Finding {
  std::string kind;
  std::string summary;
  std::string evidence;
  std::string fix;
  bool fault = false;
};

void AddFinding(Finding finding, Findings& findings);

// Hooks that were off, and records that were missed, in one run. Adds its events to `coverage`.
absl::Status FindMissingData(const Context& context, const Launch& launch, Coverage& coverage,
                             Findings& findings);

}  // namespace ringside::analysis
