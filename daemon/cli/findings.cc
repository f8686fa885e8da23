#include "daemon/cli/findings.h"

namespace ringside::cli {

Table FindingTable(const google::protobuf::RepeatedPtrField<v1::Finding>& findings,
                   bool as_sentences) {
  Table table{.columns = {"kind", "fault", "summary", "evidence", "fix"}};
  for (const v1::Finding& finding : findings) {
    if (!as_sentences) {
      table.rows.push_back({Text(finding.kind()), Text(finding.fault() ? "yes" : "no"),
                            Text(finding.summary()), Text(finding.evidence()),
                            Text(finding.fix())});
      continue;
    }
    table.notes.push_back((finding.fault() ? "! " : "* ") + finding.summary());
    if (!finding.evidence().empty()) table.notes.push_back("    " + finding.evidence());
    if (!finding.fix().empty()) {
      table.notes.push_back((finding.fault() ? "    Fix: " : "    Next: ") + finding.fix());
    }
  }
  return table;
}

}  // namespace ringside::cli
