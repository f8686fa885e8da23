// The daemon's conclusions, for people.
#pragma once

#include "daemon/cli/table.h"
#include "ringside/v1/findings.pb.h"

namespace ringside::cli {

// As sentences, each with its evidence and fix under it; or else as rows, for CSV.
Table FindingTable(const google::protobuf::RepeatedPtrField<v1::Finding>& findings,
                   bool as_sentences);

}  // namespace ringside::cli
