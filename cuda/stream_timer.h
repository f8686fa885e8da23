// Stream spans: the time between two CUDA events, read once both have passed.
#pragma once

namespace ringside::cuda {

// Records those that have finished.
void FlushStreamSpans() noexcept;

}  // namespace ringside::cuda
