// The ways into the collector: the driver's injection, and the program's own call.

#include <ringside/cuda.h>

#include <cstdlib>
#include <filesystem>
#include <string>
#include <string_view>

#include "client/linking/loaded_objects.h"
#include "client/src/keep_errno.h"
#include "cuda/collector.h"
#include "cuda/driver.h"
#include "cuda/report.h"
#include "cuda/stream_timer.h"

namespace ringside::cuda {
namespace {

void StartLinked() {
  const std::filesystem::path self =
      std::filesystem::absolute(linking::FileOf(reinterpret_cast<void*>(StartLinked)));
  setenv("NVTX_INJECTION64_PATH", self.c_str(), 0);
  if (const char* tool = std::getenv("CUDA_INJECTION64_PATH")) {
    if (std::filesystem::path(tool).filename() != self.filename()) {
      SetStatusOff(std::string("CUDA_INJECTION64_PATH names another tool: ") + tool);
    }
    return;
  }
  if (const std::optional<Driver> driver = Driver::Find(); driver && driver->initialised()) {
    StartCollector(/*in_injection=*/false);
  } else {
    setenv("CUDA_INJECTION64_PATH", self.c_str(), 0);
  }
}

}  // namespace
}  // namespace ringside::cuda

// The driver calls it from cuInit.
extern "C" int InitializeInjection() {
  const ringside::KeepErrno keep;
  ringside::cuda::StartCollector(/*in_injection=*/true);
  return 1;
}

void ringside_cuda_start() {
  const ringside::KeepErrno keep;
  try {
    if (ringside_enabled() != 0) ringside::cuda::StartLinked();
  } catch (const std::exception& error) {
    ringside::cuda::SetStatusOff(error.what());
  }
}

void ringside_cuda_flush() {
  const ringside::KeepErrno keep;
  ringside::cuda::FlushCollector();
  ringside::cuda::FlushStreamSpans();
}
