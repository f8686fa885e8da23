// Why the CUDA collector will never be loaded, and so cannot say it itself.
#pragma once

#include <optional>
#include <string>

namespace ringside::v1 {
class StatusResponse;
}

namespace ringside::app {

// Adds the hook "cuda.host" if this build or this host rules GPU records out.
void DescribeGpuHost(v1::StatusResponse& status);

// For a program that is about to start with the hooks' variables. If another tool needs CUDA's
// injection, this takes ours out of the environment and returns a sentence for the user.
std::optional<std::string> YieldCudaInjection(const std::string& program);

}  // namespace ringside::app
