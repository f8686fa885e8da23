// CUPTI's records, in the layouts of its real headers.
#pragma once

#include <cupti.h>

#include <cstdint>
#include <vector>

#include "tests/cuda/fake_driver.h"

namespace fake {

// From FAKE_CUPTI_VERSION. It decides the layouts.
uint32_t CuptiVersion();

CUpti_ActivityKind KindOf(const Work& work);
size_t RecordSize(CUpti_ActivityKind kind);

// Its times are those of the work, until the buffer is delivered.
void WriteWork(const Work& work, uint32_t correlation_id, bool in_graph, uint8_t* place);

struct Times {
  uint64_t* start;
  uint64_t* end;
};

// Null for the record of a call.
Times DeviceTimesOf(CUpti_Activity& record);

}  // namespace fake
