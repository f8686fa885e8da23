// The web page, as one self-contained HTML file.
#pragma once

#include <string>
#include <string_view>

namespace ringside::web {

// It asks the server that it came from. Throws if the program was built without it.
std::string_view LivePage();

// It shows these answers, a JSON object, and asks nobody.
std::string PageWith(std::string_view answers);

}  // namespace ringside::web
