// Keeps CUPTI's records flowing into the client, from a thread of its own.
#pragma once

namespace ringside::cuda {

// Once a process; CUDA has started or is starting. Whatever goes wrong becomes the fact
// "cuda.status".
void StartCollector(bool in_injection) noexcept;

// Records the work that has finished.
void FlushCollector() noexcept;

}  // namespace ringside::cuda
