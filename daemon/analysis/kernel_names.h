// Kernel names that fit a table.
#pragma once

#include <string>
#include <string_view>

namespace ringside::analysis {

// Leaves out the return type, the parameters and the namespaces of a demangled name. Template
// arguments stay, because they say what an elementwise kernel does.
std::string ShortKernelName(std::string_view name);

}  // namespace ringside::analysis
