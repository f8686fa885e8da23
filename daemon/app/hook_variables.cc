#include "daemon/app/hook_variables.h"

#include "daemon/app/environment.h"

namespace ringside::app {
namespace {

std::filesystem::path HooksFolder() {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path() /
         RINGSIDE_HOOKS_DIR;
}

}  // namespace

std::filesystem::path CudaHookPath() { return HooksFolder() / "libringside_cuda.so"; }

std::map<std::string, std::string> HookVariables() {
  std::map<std::string, std::string> variables;
  // Another tool's injection is left alone.
  if (const auto cuda = CudaHookPath(); std::filesystem::exists(cuda)) {
    for (const char* name : kInjectionVariables) {
      variables[name] = Variable(name).empty() ? cuda.native() : Variable(name);
    }
  }
  const std::string python = HooksFolder() / "python";
  std::string& path = variables["PYTHONPATH"] = Variable("PYTHONPATH");
  if (!(path + ':').starts_with(python + ':')) path = path.empty() ? python : python + ':' + path;
  return variables;
}

}  // namespace ringside::app
