#include "tests/cuda/fake_records.h"

#include <cstddef>
#include <cstdlib>
#include <cstring>

namespace fake {
namespace {

#if CUPTI_API_VERSION >= 130100
using NewestKernel = CUpti_ActivityKernel11;
#elif CUPTI_API_VERSION >= 130000
using NewestKernel = CUpti_ActivityKernel10;
#else
using NewestKernel = CUpti_ActivityKernel9;
#endif
#if CUPTI_API_VERSION >= 26
using NewestCopy = CUpti_ActivityMemcpy6;
#else
using NewestCopy = CUpti_ActivityMemcpy5;
#endif

// The collector reads all versions through the oldest, of which graphId is the last that it needs.
static_assert(offsetof(NewestKernel, graphId) == offsetof(CUpti_ActivityKernel9, graphId));
static_assert(offsetof(NewestCopy, graphId) == offsetof(CUpti_ActivityMemcpy5, graphId));

bool IsCupti12() { return CuptiVersion() < 130000; }

template <typename Record>
Record& Begin(const Work& work, uint32_t correlation_id, bool in_graph, uint8_t* place) {
  auto& record = *reinterpret_cast<Record*>(place);
  record.kind = KindOf(work);
  record.start = work.start_ns;
  record.end = work.start_ns + work.duration_ns;
  record.deviceId = work.device;
  record.streamId = work.stream;
  record.correlationId = correlation_id;
  record.graphId = in_graph ? 1 : 0;
  return record;
}

template <typename Record>
void FillKernel(const Work& work, Record& record) {
  record.name = work.name;
  record.gridX = work.grid[0];
  record.gridY = work.grid[1];
  record.gridZ = work.grid[2];
  record.blockX = work.block[0];
  record.blockY = work.block[1];
  record.blockZ = work.block[2];
}

template <typename Record>
void FillCopy(const Work& work, Record& record) {
  record.bytes = work.bytes;
  record.copyKind = work.route[0];
  record.srcKind = work.route[1];
  record.dstKind = work.route[2];
}

template <typename Record>
Times TimesAt(CUpti_Activity& record) {
  auto* bytes = reinterpret_cast<uint8_t*>(&record);
  return {reinterpret_cast<uint64_t*>(bytes + offsetof(Record, start)),
          reinterpret_cast<uint64_t*>(bytes + offsetof(Record, end))};
}

}  // namespace

uint32_t CuptiVersion() {
  static const char* chosen = std::getenv("FAKE_CUPTI_VERSION");
  static const uint32_t version = chosen != nullptr ? std::strtoul(chosen, nullptr, 10) : 130001;
  return version;
}

CUpti_ActivityKind KindOf(const Work& work) {
  if (work.kind == Work::Kind::kKernel) return CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL;
  if (work.kind == Work::Kind::kMemset) return CUPTI_ACTIVITY_KIND_MEMSET;
  return work.route[0] == CUPTI_ACTIVITY_MEMCPY_KIND_PTOP ? CUPTI_ACTIVITY_KIND_MEMCPY2
                                                          : CUPTI_ACTIVITY_KIND_MEMCPY;
}

size_t RecordSize(CUpti_ActivityKind kind) {
  switch (kind) {
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
      return IsCupti12() ? sizeof(CUpti_ActivityKernel9) : sizeof(NewestKernel);
    case CUPTI_ACTIVITY_KIND_MEMCPY:
      return IsCupti12() ? sizeof(CUpti_ActivityMemcpy5) : sizeof(NewestCopy);
    case CUPTI_ACTIVITY_KIND_MEMCPY2:
      return sizeof(CUpti_ActivityMemcpyPtoP4);
    case CUPTI_ACTIVITY_KIND_MEMSET:
      return sizeof(CUpti_ActivityMemset4);
    default:
      return sizeof(CUpti_ActivityAPI);
  }
}

void WriteWork(const Work& work, uint32_t correlation_id, bool in_graph, uint8_t* place) {
  const CUpti_ActivityKind kind = KindOf(work);
  std::memset(place, 0, RecordSize(kind));
  if (kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL && IsCupti12()) {
    FillKernel(work, Begin<CUpti_ActivityKernel9>(work, correlation_id, in_graph, place));
  } else if (kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) {
    FillKernel(work, Begin<NewestKernel>(work, correlation_id, in_graph, place));
  } else if (kind == CUPTI_ACTIVITY_KIND_MEMCPY) {
    FillCopy(work, Begin<NewestCopy>(work, correlation_id, in_graph, place));
  } else if (kind == CUPTI_ACTIVITY_KIND_MEMCPY2) {
    FillCopy(work, Begin<CUpti_ActivityMemcpyPtoP4>(work, correlation_id, in_graph, place));
  } else {
    auto& record = Begin<CUpti_ActivityMemset4>(work, correlation_id, in_graph, place);
    record.bytes = work.bytes;
    record.memoryKind = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE;
  }
}

Times DeviceTimesOf(CUpti_Activity& record) {
  if (record.kind == CUPTI_ACTIVITY_KIND_DRIVER || record.kind == CUPTI_ACTIVITY_KIND_RUNTIME)
    return {};
  if (record.kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) return TimesAt<NewestKernel>(record);
  static_assert(offsetof(NewestCopy, start) == offsetof(CUpti_ActivityMemset4, start) &&
                offsetof(NewestCopy, start) == offsetof(CUpti_ActivityMemcpyPtoP4, start));
  return TimesAt<NewestCopy>(record);
}

}  // namespace fake
