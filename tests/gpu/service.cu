// CUDA programs that link Ringside. The first argument picks one.

#include <atomic>
#include <chrono>
#include <ringside/cuda.hpp>
#include <ringside/ringside.hpp>
#include <string>
#include <thread>

#include "tests/gpu/common.cuh"

namespace {

void Serve() {
  for (int request = 0; request < 10; ++request) {
    RINGSIDE_SPAN("request");
    Spin<1><<<1, 1>>>(kMillisecond);
  }
  CHECK(cudaDeviceSynchronize());
  ringside::cuda::Flush();
  std::_Exit(0);
}

// A graph that is built and launched while records are off must show when they are on.
void SwitchAroundGraphs() {
  cudaStream_t stream = NewStream();
  ringside::Pause();
  cudaGraphExec_t graph = CaptureGraph(stream, 5, [&] { Spin<1><<<1, 1, 0, stream>>>(100'000); });
  for (int round = 0; round < 100; ++round) {
    CHECK(cudaGraphLaunch(graph, stream));
    Spin<2><<<1, 1, 0, stream>>>(1000);
    ringside::Resume();
    {
      RINGSIDE_SPAN("on");
      CHECK(cudaGraphLaunch(graph, stream));
      Spin<3><<<1, 1, 0, stream>>>(100'000);
    }
    // From here on, the collector knows that there are graphs.
    if (round == 0) {
      CHECK(cudaDeviceSynchronize());
      ringside::cuda::Flush();
    }
    ringside::Pause();
  }
  ringside::Resume();
  CHECK(cudaDeviceSynchronize());
}

void SwitchFromAnotherThread() {
  unsigned* counter;
  CHECK(cudaMalloc(&counter, sizeof(*counter)));
  CHECK(cudaMemset(counter, 0, sizeof(*counter)));
  CHECK(cudaDeviceSynchronize());
  std::atomic<bool> done = false;
  std::thread switcher([&] {
    for (int round = 0; round < 450; ++round) {
      ringside::Pause();
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
      ringside::Resume();
      ringside::cuda::Flush();
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    done = true;
  });
  cudaStream_t stream = NewStream();
  unsigned launched = 0;
  for (; !done; launched += 100) {
    cudaGraphExec_t graph =
        CaptureGraph(stream, 10, [&] { Increment<<<1, 1, 0, stream>>>(counter); });
    for (int launch = 0; launch < 10; ++launch) CHECK(cudaGraphLaunch(graph, stream));
    CHECK(cudaStreamSynchronize(stream));
    CHECK(cudaGraphExecDestroy(graph));
  }
  switcher.join();
  unsigned counted = 0;
  CHECK(cudaMemcpy(&counted, counter, sizeof(counted), cudaMemcpyDefault));
  std::printf("%u %u\n", launched, counted);
}

// Prints whether the stream was still busy after the spans, and how often the graph's kernel ran.
void TimeStreams() {
  using ringside::cuda::StreamSpan;
  unsigned* counter;
  CHECK(cudaMalloc(&counter, sizeof(*counter)));
  CHECK(cudaMemset(counter, 0, sizeof(*counter)));
  Increment<<<1, 1>>>(counter);
  cudaStream_t stream = NewStream();
  Spin<1><<<1, 1, 0, stream>>>(200 * kMillisecond);
  for (int round = 0; round < 20; ++round) {
    const StreamSpan span("spin", stream);
    Spin<1><<<1, 1, 0, stream>>>(2 * kMillisecond);
  }
  const bool busy = cudaStreamQuery(stream) == cudaErrorNotReady;
  cudaGraphExec_t graph = CaptureGraph(stream, 1, [&] {
    const StreamSpan span("captured", stream);
    Increment<<<1, 1, 0, stream>>>(counter);
    ringside::cuda::Flush();
    std::thread(ringside::cuda::Flush).join();
  });
  CHECK(cudaGraphLaunch(graph, stream));
  CHECK(cudaDeviceSynchronize());
  unsigned counted = 0;
  CHECK(cudaMemcpy(&counted, counter, sizeof(counted), cudaMemcpyDefault));
  std::printf("%d %u\n", busy, counted);

  ringside::cuda::Flush();
  StreamSpan("before a reset").End();
  CHECK(cudaDeviceReset());
  CHECK(cudaSetDevice(0));
  StreamSpan("after a reset").End();
  CHECK(cudaDeviceSynchronize());
}

}  // namespace

int main(int /*argc*/, char** argv) {
  const std::string name = argv[1];
  if (name == "late") CHECK(cudaFree(nullptr));
  if (name != "streams") ringside::cuda::Start();
  if (name == "early" || name == "late") Serve();
  if (name == "switch_graphs") SwitchAroundGraphs();
  if (name == "switch_thread") SwitchFromAnotherThread();
  if (name == "streams") TimeStreams();
}
