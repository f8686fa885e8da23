// A service that links the collector, on the stand-in driver. The argument names what it does.

#include <cupti.h>
#include <nvtx3/nvToolsExt.h>
#include <unistd.h>

#include <ringside/cuda.hpp>
#include <string_view>

#include "tests/cuda/fake_driver.h"

namespace {

constexpr uint32_t kServiceStream = 7;
constexpr int64_t kMillisecond = 1'000'000;

CUstream StreamNumber(uintptr_t number) { return reinterpret_cast<CUstream>(number); }

void LaunchOn(uint32_t stream, int64_t duration_ns) {
  fake::Work work{.name = "serve", .duration_ns = duration_ns, .stream = stream};
  fake::Call(CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel, {&work, 1});
}

void Serve() {
  for (int request = 0; request < 10; ++request) {
    nvtxRangePushA("request");
    LaunchOn(kServiceStream, kMillisecond);
    nvtxRangePop();
  }
  fake::Synchronise();
}

void TimeOn(uint32_t stream, const char* name, int64_t duration_ns) {
  const ringside::cuda::StreamSpan span(name, StreamNumber(stream));
  LaunchOn(stream, duration_ns);
}

void TimeStreams() {
  TimeOn(kServiceStream, "reset", 100'000 * kMillisecond);
  fake::ResetContext();

  // Behind this, the spans' events have exact times on a slow machine too.
  LaunchOn(8, 1000 * kMillisecond);
  for (int round = 0; round < 20; ++round) TimeOn(8, "copy in", 2 * kMillisecond);
  // Waiting for this one would outlast the test.
  TimeOn(kServiceStream, "stuck", kMillisecond);

  fake::SetCapturing(9, true);
  TimeOn(9, "captured", 0);
  TimeOn(8, "beside a capture", 3 * kMillisecond);
  fake::SetCapturing(9, false);

  fake::Synchronise(8);
}

}  // namespace

int main(int /*argc*/, char** argv) {
  const std::string_view mode = argv[1];
  if (mode == "early") ringside::cuda::Start();
  if (mode == "before_cuda") {
    const ringside::cuda::StreamSpan span("too early");
    return 0;
  }
  cuInit(0);
  if (mode == "late") ringside::cuda::Start();
  if (mode == "streams") {
    TimeStreams();
    return 0;
  }
  Serve();
  ringside::cuda::Flush();
  _exit(0);
}
