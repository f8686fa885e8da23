// What `ringside ui` serves. Loopback is open to every local user and, through a browser, to every
// web site, so each request needs a token that only the user's terminal has seen.
#pragma once

#include <string>

#include "daemon/web/panels.h"

namespace ringside::web {

class Site {
 public:
  struct Response {
    int status = 200;
    std::string content_type = "text/plain";
    std::string body;
  };

  explicit Site(Backend backend);

  // The path and query that open the page.
  std::string StartTarget() const { return "/?token=" + token_; }

  // Thread-safe.
  Response Get(const std::string& target) const;

 private:
  Backend backend_;
  std::string_view page_;
  std::string token_;
};

}  // namespace ringside::web
