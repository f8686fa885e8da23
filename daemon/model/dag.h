// The rows of DAGs. Each has the attribute kDag, the hash of a ringside.v1.DagDefinition.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace ringside::model {

namespace kind {

// kTime, kCriticalPath, kWarmupRuns, kIncompleteRuns and kBadOpIds under the DAG's name.
inline constexpr char kDag[] = "dag";
// kTime, kGpu, kGain and kSlack under DagOpName, with the attribute kOp.
inline constexpr char kDagOp[] = "dag_op";
// kTime under DagOpType: one occurrence for each run.
inline constexpr char kDagOpType[] = "dag_op_type";

}  // namespace kind

namespace measure {

// One occurrence for each recorded run of a DAG without a cycle.
inline constexpr char kCriticalPath[] = "critical_path";
inline constexpr char kWarmupRuns[] = "warmup_runs";
inline constexpr char kIncompleteRuns[] = "incomplete_runs";
inline constexpr char kBadOpIds[] = "bad_op_ids";
// Counts the runs that had the operator on a critical path, and sums its gain.
inline constexpr char kGain[] = "gain";
// Counts the other runs, and sums its slack.
inline constexpr char kSlack[] = "slack";

}  // namespace measure

namespace attribute {

inline constexpr char kDag[] = "dag";
// The operator's id.
inline constexpr char kOp[] = "op";

}  // namespace attribute

// Such as "Conv(CUDNN)".
inline std::string DagOpType(const std::string& type, const std::string& engine) {
  return engine.empty() ? type : type + "(" + engine + ")";
}

// Such as "encoder___0___Conv(CUDNN)".
inline std::string DagOpName(std::string_view dag, uint32_t id, const std::string& op_type) {
  return std::string(dag) + "___" + std::to_string(id) + "___" + op_type;
}

}  // namespace ringside::model
