// <ringside/cuda.h> for C++17 and later.
#pragma once

#include <ringside/cuda.h>

#include <string_view>
#include <utility>

namespace ringside::cuda {

inline void Start() noexcept { ringside_cuda_start(); }
inline void Flush() noexcept { ringside_cuda_flush(); }

// The device time of what is put on a stream until the scope ends.
class StreamSpan {
 public:
#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
  static constexpr uintptr_t kDefaultStream = 2;  // cudaStreamPerThread
#else
  static constexpr uintptr_t kDefaultStream = 1;  // cudaStreamLegacy
#endif

  explicit StreamSpan(std::string_view name, CUstream_st* stream = nullptr) noexcept
      : span_(ringside_cuda_span_begin(
            detail::Text(name),
            stream != nullptr ? stream : reinterpret_cast<CUstream_st*>(kDefaultStream))) {}
  StreamSpan(StreamSpan&& other) noexcept : span_(std::exchange(other.span_, nullptr)) {}
  StreamSpan& operator=(StreamSpan&&) = delete;
  ~StreamSpan() { End(); }

  // Ends it before the scope does.
  void End() noexcept { ringside_cuda_span_end(std::exchange(span_, nullptr)); }

 private:
  ringside_cuda_span* span_;
};

}  // namespace ringside::cuda
