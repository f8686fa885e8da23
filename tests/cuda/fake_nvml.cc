// A stand-in for libnvidia-ml.so.1. Device 1 is busy, at its power cap and too hot.

#include <array>
#include <cstring>

extern "C" {

int nvmlInit_v2() { return 0; }

int nvmlDeviceGetHandleByUUID(const char* uuid, void** handle) {
  const bool second = std::strcmp(uuid, "GPU-a1a1a1a1-a1a1-a1a1-a1a1-a1a1a1a1a1a1") == 0;
  *handle = reinterpret_cast<void*>(second ? 0x24L : 0x01L);
  return 0;
}

int nvmlDeviceGetUtilizationRates(void* handle, std::array<unsigned, 2>* percents) {
  (*percents)[0] = handle == reinterpret_cast<void*>(0x24L) ? 100 : 30;
  return 0;
}

int nvmlDeviceGetCurrentClocksThrottleReasons(void* handle, unsigned long long* reasons) {
  *reasons = reinterpret_cast<unsigned long long>(handle);
  return 0;
}
}
