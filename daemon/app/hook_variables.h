// The environment in which programs load the PyTorch and CUDA hooks.
#pragma once

#include <array>
#include <filesystem>
#include <map>
#include <string>

namespace ringside::app {

inline constexpr std::array kInjectionVariables = {"CUDA_INJECTION64_PATH",
                                                   "NVTX_INJECTION64_PATH"};

// The file is missing from a build without the CUDA Toolkit.
std::filesystem::path CudaHookPath();

// By name. They keep what this process's environment has in them already.
std::map<std::string, std::string> HookVariables();

}  // namespace ringside::app
