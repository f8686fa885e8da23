/* GPU timing for programs that `ringside run` does not start. Link with -lringside_cuda. The rules
 * of <ringside/ringside.h> hold here too, and with no GPU or driver the calls do nothing. */
#pragma once

#include <ringside/ringside.h>

/* This is C, which C++ also reads. NOLINTBEGIN(modernize-*) */
#ifdef __cplusplus
extern "C" {
#endif

/* What both cudaStream_t and CUstream point to. */
struct CUstream_st;
typedef struct ringside_cuda_span ringside_cuda_span;

/* Records kernels, transfers and NVTX ranges, as `ringside run` would. Call it first in main: it
 * sets the environment variables by which CUDA and NVTX find a tool, unless another tool has. It
 * does not start CUDA. Where CUDA has started, recording costs more and NVTX may stay off. */
RINGSIDE_API void ringside_cuda_start(void);

/* Times what is put on a stream between the two calls, with CUDA events, and records it as a span.
 * Neither waits for the stream. A stream that is being captured into a graph is left alone. The
 * result may be null, which is valid. */
RINGSIDE_API ringside_cuda_span* ringside_cuda_span_begin(ringside_text name,
                                                          struct CUstream_st* stream);
RINGSIDE_API void ringside_cuda_span_end(ringside_cuda_span* span);

/* Records all GPU work and stream spans that have finished, without waiting for the rest. Exit does
 * the same; call it before _exit, exec or cudaDeviceReset, or before going idle. */
RINGSIDE_API void ringside_cuda_flush(void);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*) */
