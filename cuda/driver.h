// The CUDA driver that the program has loaded.
#pragma once

#include <cuda.h>

#include <optional>

namespace ringside::cuda {

struct Driver {
  // Absent while the program has not loaded one, and for a driver older than CUDA 12.
  static std::optional<Driver> Find();

  bool initialised() const;

  // Such as 13000.
  int version = 0;
  decltype(cuCtxGetCurrent)* get_current_context;
  decltype(cuCtxGetId)* get_context_id;
  decltype(cuCtxPushCurrent)* push_context;
  decltype(cuCtxPopCurrent)* pop_context;
  CUresult (*get_context_device)(CUdevice*);
  decltype(cuDeviceGetName)* get_device_name;
  decltype(cuDeviceGetUuid)* get_device_uuid;
  CUresult (*get_stream_context)(CUstream, CUcontext*);
  decltype(cuStreamIsCapturing)* is_capturing;
  decltype(cuThreadExchangeStreamCaptureMode)* exchange_capture_mode;
  decltype(cuEventCreate)* create_event;
  decltype(cuEventRecord)* record_event;
  decltype(cuEventElapsedTime)* get_elapsed_ms;
};

}  // namespace ringside::cuda
