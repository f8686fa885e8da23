#include "daemon/app/hook_variables.h"

#include <absl/strings/string_view.h>

#include <cstdlib>
#include <filesystem>

namespace ringside::app {

std::map<std::string, std::string> HookVariables() {
  const std::filesystem::path hooks =
      std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path() /
      RINGSIDE_HOOKS_DIR;
  const auto present = [](const char* name) {
    return std::string(absl::NullSafeStringView(std::getenv(name)));
  };
  std::map<std::string, std::string> variables;
  // It is missing from a build without the CUDA Toolkit. Another tool's injection is left alone.
  if (const auto cuda = hooks / "libringside_cuda.so"; std::filesystem::exists(cuda)) {
    for (const char* name : {"CUDA_INJECTION64_PATH", "NVTX_INJECTION64_PATH"}) {
      variables[name] = present(name).empty() ? cuda.string() : present(name);
    }
  }
  const std::string python = hooks / "python";
  std::string& path = variables["PYTHONPATH"] = present("PYTHONPATH");
  if (!(path + ':').starts_with(python + ':')) path = path.empty() ? python : python + ':' + path;
  return variables;
}

}  // namespace ringside::app
