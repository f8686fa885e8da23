// What the CUDA programs of the hardware checks share.
#pragma once

#include <cstdint>
#include <cstdio>
#include <cstdlib>

#define CHECK(call)                                                       \
  do {                                                                    \
    if (const cudaError_t error = (call); error != cudaSuccess) {         \
      std::fprintf(stderr, "%s: %s\n", #call, cudaGetErrorString(error)); \
      std::_Exit(1);                                                      \
    }                                                                     \
  } while (0)

__global__ void Empty() {}

__global__ void Increment(unsigned* counter) { atomicAdd(counter, 1); }

// The tag gives a check kernels of its own name.
template <int Tag>
__global__ void Spin(uint64_t duration_ns) {
  uint64_t start_ns;
  uint64_t now_ns;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start_ns));
  do {
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now_ns));
  } while (now_ns - start_ns < duration_ns);
}

constexpr uint64_t kMillisecond = 1'000'000;

inline cudaStream_t NewStream() {
  cudaStream_t stream;
  CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  return stream;
}

template <typename Launch>
cudaGraphExec_t CaptureGraph(cudaStream_t stream, int nodes, Launch launch) {
  CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  for (int node = 0; node < nodes; ++node) launch();
  cudaGraph_t graph;
  CHECK(cudaStreamEndCapture(stream, &graph));
  cudaGraphExec_t executable;
  CHECK(cudaGraphInstantiate(&executable, graph));
  CHECK(cudaGraphDestroy(graph));
  return executable;
}
