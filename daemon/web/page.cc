#include "daemon/web/page.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_replace.h>

#include <stdexcept>

namespace ringside::web {
namespace {

const char* const kPage =
#include "page.inc"
    ;

}  // namespace

std::string_view LivePage() {
  if (*kPage == '\0')
    throw std::runtime_error("this program was built without npm, and has no page");
  return kPage;
}

std::string PageWith(std::string_view answers) {
  // In JSON a '<' can only be in a string, where its escape means the same and cannot end the
  // script.
  const std::string script =
      absl::StrCat(R"(<script id="answers" type="application/json">)",
                   absl::StrReplaceAll(std::string(answers), {{"<", "\\u003c"}}), "</script>");
  return absl::StrReplaceAll(std::string(LivePage()), {{"<!--answers-->", script}});
}

}  // namespace ringside::web
