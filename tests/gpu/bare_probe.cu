// The floor for the collector's cost: it asks CUPTI for the same records, and only counts them.

#include <cupti.h>
#include <x86intrin.h>

#include <atomic>
#include <cstdlib>

namespace {

// The size that CUPTI's own samples use.
constexpr size_t kBufferBytes = 8 << 20;

std::atomic<uint64_t> kernels = 0;

void Request(uint8_t** buffer, size_t* size, size_t* most_records) {
  *buffer = static_cast<uint8_t*>(std::malloc(*size = kBufferBytes));
  *most_records = 0;
}

void Complete(CUcontext, uint32_t, uint8_t* buffer, size_t, size_t filled) {
  uint64_t count = 0;
  CUpti_Activity* record = nullptr;
  while (cuptiActivityGetNextRecord(buffer, filled, &record) == CUPTI_SUCCESS) {
    count += record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL ? 1 : 0;
  }
  kernels += count;
  std::free(buffer);
}

}  // namespace

extern "C" void ProbeSwitch(bool on) {
  for (const auto call :
       {CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel, CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch}) {
    cuptiActivityEnableDriverApi(call, on);
  }
  for (const auto kind : {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMCPY,
                          CUPTI_ACTIVITY_KIND_MEMSET}) {
    (on ? cuptiActivityEnable : cuptiActivityDisable)(kind);
  }
}

extern "C" uint64_t ProbeKernels() {
  cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  return kernels;
}

extern "C" int InitializeInjection() {
  cuptiSetThreadIdType(CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM);
  cuptiActivityRegisterTimestampCallback([]() -> uint64_t { return __rdtsc(); });
  cuptiActivityRegisterCallbacks(Request, Complete);
  ProbeSwitch(true);
  return 1;
}
