// Times empty kernels in off/on/off rounds, under the bare probe, the collector or nothing. Prints
// JSON: nanoseconds for each launch, graph node and switch, by round.

#include <dlfcn.h>

#include <chrono>
#include <ringside/ringside.hpp>
#include <thread>

#include "tests/gpu/common.cuh"

namespace {

constexpr int kRounds = 25;
constexpr int kLaunches = 10'000;
constexpr int kNodes = 1000;
constexpr int kReplays = 30;

template <typename Function>
Function* FromProbe(const char* name) {
  const char* path = std::getenv("CUDA_INJECTION64_PATH");
  return path ? reinterpret_cast<Function*>(dlsym(dlopen(path, RTLD_NOW), name)) : nullptr;
}

template <typename Work>
double NanosecondsOf(Work work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace

int main() {
  cudaStream_t stream = NewStream();
  const auto launch = [&] { Empty<<<1, 1, 0, stream>>>(); };
  cudaGraphExec_t graph = CaptureGraph(stream, kNodes, launch);
  const auto probe_switch = FromProbe<void(bool)>("ProbeSwitch");
  const auto time_each = [&](int times, auto work) {
    return NanosecondsOf([&] {
             for (int time = 0; time < times; ++time) work();
             CHECK(cudaStreamSynchronize(stream));
           }) /
           times;
  };

  std::printf("{\"rounds\": [");
  // The first two warm up, and the odd ones are on.
  for (int round = 0; round < kRounds + 2; ++round) {
    const bool on = round % 2 == 1;
    const double switch_ns = NanosecondsOf([&] {
      probe_switch ? probe_switch(on) : on ? ringside::Resume() : ringside::Pause();
    });
    // With graphs, the collector stays on until it has read work from after the switch.
    launch();
    CHECK(cudaStreamSynchronize(stream));
    std::this_thread::sleep_for(std::chrono::milliseconds(on ? 10 : 220));
    const double launch_ns = time_each(kLaunches, launch);
    const double graph_ns = time_each(kReplays, [&] { CHECK(cudaGraphLaunch(graph, stream)); });
    if (round < 2) continue;
    std::printf("%s{\"launch\": %.1f, \"node\": %.1f, \"switch\": %.0f}", round > 2 ? ", " : "",
                launch_ns, graph_ns / kNodes, switch_ns);
  }
  const auto probe_kernels = FromProbe<uint64_t()>("ProbeKernels");
  std::printf("], \"launched_while_on\": %d, \"probe_kernels\": %lu}\n",
              (kRounds + 1) / 2 * (1 + kLaunches + kReplays * kNodes),
              probe_kernels ? probe_kernels() : 0);
}
