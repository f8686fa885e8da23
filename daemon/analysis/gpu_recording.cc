#include "daemon/analysis/gpu_recording.h"

#include <algorithm>
#include <array>

#include "daemon/model/gpu.h"
#include "daemon/model/status_macros.h"

namespace ringside::analysis {

absl::StatusOr<std::optional<v1::GpuRecording>> ReadGpuRecording(const Context& context) {
  RINGSIDE_ASSIGN_OR_RETURN(
      const store::RowSet found,
      context.snapshot().Rows(context.scopes(),
                              {.kind = model::kind::kGpuRecording, .window = context.window()}));
  std::array<uint64_t, model::kGpuRecordingNames.size()> time_ns = {};
  double all_ns = 0;
  for (const store::GroupedRow& row : found.rows) {
    const auto* state = std::ranges::find(model::kGpuRecordingNames, row.row.name);
    if (state == model::kGpuRecordingNames.end()) continue;
    time_ns[state - model::kGpuRecordingNames.begin()] += row.row.aggregate.sum.Whole();
    all_ns += static_cast<double>(row.row.aggregate.sum.Whole());
  }
  if (all_ns == 0) return std::nullopt;
  const auto [recorded_ns, sampled_out_ns, yielded_ns, paused_ns] = time_ns;
  v1::GpuRecording recording;
  recording.set_recorded_ns(recorded_ns);
  recording.set_sampled_out_ns(sampled_out_ns);
  recording.set_yielded_ns(yielded_ns);
  recording.set_paused_ns(paused_ns);
  recording.set_recorded_share(static_cast<double>(recorded_ns) / all_ns);
  return recording;
}

}  // namespace ringside::analysis
