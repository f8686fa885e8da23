#include "cuda/driver.h"

#include "client/linking/loaded_objects.h"

namespace ringside::cuda {

std::optional<Driver> Driver::Find() {
  void* library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  Driver driver;
  decltype(cuDriverGetVersion)* get_version = nullptr;
  if (library != nullptr && linking::Resolve(library, "cuDriverGetVersion", get_version) &&
      get_version(&driver.version) == CUDA_SUCCESS &&
      linking::Resolve(library, "cuCtxGetCurrent", driver.get_current_context) &&
      linking::Resolve(library, "cuCtxGetId", driver.get_context_id) &&
      linking::Resolve(library, "cuCtxPushCurrent_v2", driver.push_context) &&
      linking::Resolve(library, "cuCtxPopCurrent_v2", driver.pop_context) &&
      linking::Resolve(library, "cuCtxGetDevice", driver.get_context_device) &&
      linking::Resolve(library, "cuDeviceGetName", driver.get_device_name) &&
      linking::Resolve(library, "cuDeviceGetUuid_v2", driver.get_device_uuid) &&
      linking::Resolve(library, "cuStreamGetCtx", driver.get_stream_context) &&
      linking::Resolve(library, "cuStreamIsCapturing", driver.is_capturing) &&
      linking::Resolve(library, "cuThreadExchangeStreamCaptureMode",
                       driver.exchange_capture_mode) &&
      linking::Resolve(library, "cuEventCreate", driver.create_event) &&
      linking::Resolve(library, "cuEventRecord", driver.record_event) &&
      linking::Resolve(library, "cuEventElapsedTime", driver.get_elapsed_ms)) {
    return driver;
  }
  return std::nullopt;
}

bool Driver::initialised() const {
  CUcontext context = nullptr;
  return get_current_context(&context) != CUDA_ERROR_NOT_INITIALIZED;
}

}  // namespace ringside::cuda
