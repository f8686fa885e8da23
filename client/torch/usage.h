// PyTorch's own reports of first uses, of their metadata and of the configuration of DDP.
#pragma once

namespace ringside::torch {

// Takes over the three loggers of the libc10 that `library` uses. Fails if that has none, or was
// built with the C++ strings of GCC 4.
bool AttachUsageLoggers(void* library);

}  // namespace ringside::torch
