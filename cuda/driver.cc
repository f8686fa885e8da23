#include "cuda/driver.h"

#include "cuda/loaded_objects.h"

namespace ringside::cuda {

std::optional<Driver> Driver::Find() {
  void* library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  Driver driver;
  decltype(cuDriverGetVersion)* get_version = nullptr;
  if (library != nullptr && Resolve(library, "cuDriverGetVersion", get_version) &&
      get_version(&driver.version) == CUDA_SUCCESS &&
      Resolve(library, "cuCtxGetCurrent", driver.get_current_context) &&
      Resolve(library, "cuCtxGetId", driver.get_context_id) &&
      Resolve(library, "cuCtxPushCurrent_v2", driver.push_context) &&
      Resolve(library, "cuCtxPopCurrent_v2", driver.pop_context) &&
      Resolve(library, "cuCtxGetDevice", driver.get_context_device) &&
      Resolve(library, "cuDeviceGetName", driver.get_device_name) &&
      Resolve(library, "cuDeviceGetUuid_v2", driver.get_device_uuid) &&
      Resolve(library, "cuStreamGetCtx", driver.get_stream_context) &&
      Resolve(library, "cuStreamIsCapturing", driver.is_capturing) &&
      Resolve(library, "cuThreadExchangeStreamCaptureMode", driver.exchange_capture_mode) &&
      Resolve(library, "cuEventCreate", driver.create_event) &&
      Resolve(library, "cuEventRecord", driver.record_event) &&
      Resolve(library, "cuEventElapsedTime", driver.get_elapsed_ms)) {
    return driver;
  }
  return std::nullopt;
}

bool Driver::initialised() const {
  CUcontext context = nullptr;
  return get_current_context(&context) != CUDA_ERROR_NOT_INITIALIZED;
}

}  // namespace ringside::cuda
