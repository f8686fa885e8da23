#include "tests/cuda/fake_driver.h"

#include <cuda.h>
#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <map>
#include <mutex>
#include <set>
#include <thread>

struct CUevent_st {
  uint64_t context_id;
  int64_t time_ns = 0;
};

namespace fake {
namespace {

struct Devices {
  std::mutex mutex;
  // By device and stream.
  std::map<std::pair<uint32_t, uint32_t>, int64_t> busy_until_ns;
  std::set<uint32_t> capturing;
  std::deque<CUevent_st> events;
};

Devices& devices = *new Devices;
std::atomic<Observer> observer = nullptr;
std::atomic<pid_t> initialised_in = 0;
std::atomic<uint64_t> context_id = 1;
thread_local bool in_injection = false;
thread_local CUstreamCaptureMode capture_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

uint32_t NumberOf(CUstream stream) { return reinterpret_cast<uintptr_t>(stream); }

void CheckEvent(CUevent event) {
  if (event->context_id != context_id) Crash("an event of a destroyed context was used");
}

}  // namespace

void Crash(const char* why) {
  std::fprintf(stderr, "crash: %s\n", why);
  std::abort();
}

int64_t NowNs() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

bool InInjection() { return in_injection; }
void Observe(Observer new_observer) { observer = new_observer; }
void ResetContext() { ++context_id; }

void Call(uint32_t call, std::span<Work> work) {
  if (initialised_in != getpid()) Crash("CUDA has not started in this process");
  {
    const std::lock_guard lock(devices.mutex);
    const int64_t now_ns = NowNs();
    for (Work& one : work) {
      int64_t& busy_until_ns = devices.busy_until_ns[{one.device, one.stream}];
      one.start_ns = std::max(one.start_ns != 0 ? one.start_ns : now_ns, busy_until_ns);
      busy_until_ns = one.start_ns + one.duration_ns;
    }
  }
  if (const Observer notify = observer) notify(call, work);
}

void Synchronise(std::optional<uint32_t> stream) {
  std::unique_lock lock(devices.mutex);
  int64_t until_ns = 0;
  for (const auto& [place, busy_until_ns] : devices.busy_until_ns) {
    if (!stream || place.second == *stream) until_ns = std::max(until_ns, busy_until_ns);
  }
  lock.unlock();
  std::this_thread::sleep_for(std::chrono::nanoseconds(until_ns + 1 - NowNs()));
}

void SetCapturing(uint32_t stream, bool capturing) {
  const std::lock_guard lock(devices.mutex);
  if (capturing) {
    devices.capturing.insert(stream);
  } else {
    devices.capturing.erase(stream);
  }
}

}  // namespace fake

CUresult cuInit(unsigned /*flags*/) {
  if (fake::initialised_in != 0) {
    return fake::initialised_in == getpid() ? CUDA_SUCCESS : CUDA_ERROR_NOT_INITIALIZED;
  }
  if (const char* path = std::getenv("CUDA_INJECTION64_PATH")) {
    void* tool = dlopen(path, RTLD_NOW);
    if (tool == nullptr) fake::Crash(dlerror());
    fake::in_injection = true;
    if (void* entry = dlsym(tool, "InitializeInjection")) reinterpret_cast<int (*)()>(entry)();
    fake::in_injection = false;
  }
  fake::initialised_in = getpid();
  return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int* version) {
  *version = 13000;
  return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext* context) {
  *context = reinterpret_cast<CUcontext>(&fake::devices);
  return fake::initialised_in != 0 ? CUDA_SUCCESS : CUDA_ERROR_NOT_INITIALIZED;
}

CUresult cuCtxGetId(CUcontext /*context*/, unsigned long long* id) {
  *id = fake::context_id;
  return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext /*context*/) { return CUDA_SUCCESS; }
CUresult cuCtxPopCurrent(CUcontext* context) { return cuCtxGetCurrent(context); }
CUresult cuStreamGetCtx(CUstream /*stream*/, CUcontext* context) {
  return cuCtxGetCurrent(context);
}

CUresult cuCtxGetDevice(CUdevice* device) {
  *device = 0;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char* name, int size, CUdevice /*device*/) {
  std::snprintf(name, size, "NVIDIA H100 80GB HBM3");
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetUuid_v2(CUuuid* uuid, CUdevice device) {
  std::memset(uuid->bytes, 0xa0 + device, sizeof(uuid->bytes));
  return CUDA_SUCCESS;
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus* status) {
  const std::lock_guard lock(fake::devices.mutex);
  *status = fake::devices.capturing.contains(fake::NumberOf(stream))
                ? CU_STREAM_CAPTURE_STATUS_ACTIVE
                : CU_STREAM_CAPTURE_STATUS_NONE;
  return CUDA_SUCCESS;
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
  std::swap(*mode, fake::capture_mode);
  return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent* event, unsigned /*flags*/) {
  const std::lock_guard lock(fake::devices.mutex);
  *event = &fake::devices.events.emplace_back(CUevent_st{fake::context_id});
  return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
  fake::CheckEvent(event);
  const std::lock_guard lock(fake::devices.mutex);
  if (fake::devices.capturing.contains(fake::NumberOf(stream)))
    fake::Crash("an event was captured");
  event->time_ns =
      std::max(fake::NowNs(), fake::devices.busy_until_ns[{0, fake::NumberOf(stream)}]);
  return CUDA_SUCCESS;
}

#undef cuEventElapsedTime
extern "C" CUresult cuEventElapsedTime(float* elapsed_ms, CUevent start, CUevent end) {
  fake::CheckEvent(end);
  const std::lock_guard lock(fake::devices.mutex);
  if (!fake::devices.capturing.empty() && fake::capture_mode != CU_STREAM_CAPTURE_MODE_RELAXED) {
    fake::Crash("an event was queried during a capture");
  }
  if (end->time_ns > fake::NowNs()) return CUDA_ERROR_NOT_READY;
  *elapsed_ms = static_cast<float>(end->time_ns - start->time_ns) / 1e6F;
  return CUDA_SUCCESS;
}
