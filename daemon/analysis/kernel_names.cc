#include "daemon/analysis/kernel_names.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/strip.h>

namespace ringside::analysis {

std::string ShortKernelName(std::string_view name) {
  const std::string whole =
      absl::StrReplaceAll(std::string(name), {{"(anonymous namespace)::", ""}, {" >", ">"}});
  std::string text;
  size_t open_lists = 0;
  for (absl::string_view rest = absl::StripPrefix(whole, "void "); !rest.empty();) {
    if (open_lists == 0 && !text.empty() && text.back() != ')' &&
        absl::ConsumePrefix(&rest, "::")) {
      // A function's name before a lambda stays: it is all that names the lambda.
      while (!text.empty() && (absl::ascii_isalnum(text.back()) || text.back() == '_')) {
        text.pop_back();
      }
      continue;
    }
    const char next = rest.front();
    rest.remove_prefix(1);
    if (next == '(') {
      if (open_lists++ == 0) text += '(';
    } else if (next == ')' && open_lists > 0) {
      if (--open_lists == 0) text += ')';
    } else if (open_lists == 0) {
      text += next;
    }
  }
  if (open_lists > 0 || !text.ends_with("()")) return std::string(name);
  text.resize(text.size() - 2);
  return text.empty() ? std::string(name) : text;
}

}  // namespace ringside::analysis
