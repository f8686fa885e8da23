// The environment in which programs load the PyTorch and CUDA hooks.
#pragma once

#include <map>
#include <string>

namespace ringside::app {

// By name. They keep what this process's environment has in them already.
std::map<std::string, std::string> HookVariables();

}  // namespace ringside::app
