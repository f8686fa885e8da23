#include <ringside/hooks.h>

#include <span>

#include "client/src/writer.h"

namespace ringside::client {

extern "C" RINGSIDE_API void ringside_record_gpu(const ringside_gpu_event* events, size_t count,
                                                 ringside_unit unit) {
  if (count == 0) return;
  Writer writer;
  if (!writer) return;
  for (const ringside_gpu_event& event : std::span(events, count)) {
    const Interval time = {event.start, event.end, unit};
    uint32_t id = event.name;
    if (!time.IsValid()) {
      writer.CountLoss(RINGSIDE_REFUSED, "GPU work ended before it started", "kernel");
    } else if (writer.Count(id, time.Ticks(), event.bytes, time.Ns())) {
      writer->Emit(layout::GpuRecord{.tag = {id, 0, time.Flags(), layout::EventType::kGpu},
                                     .start = time.start,
                                     .duration = time.Duration(),
                                     .launch_time = event.launch_time,
                                     .correlation_id = event.correlation_id,
                                     .bytes = event.bytes,
                                     .launch_tid = event.launch_tid,
                                     .device = event.device,
                                     .stream = event.stream,
                                     .grid = std::to_array(event.grid),
                                     .block = std::to_array(event.block)});
    }
  }
}

}  // namespace ringside::client
