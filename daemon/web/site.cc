#include "daemon/web/site.h"

#include <absl/strings/escaping.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>
#include <openssl/crypto.h>
#include <unistd.h>

#include <system_error>

#include "daemon/web/page.h"

namespace ringside::web {
namespace {

std::string NewToken() {
  std::string bytes(16, '\0');
  if (getentropy(bytes.data(), bytes.size()) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot make a token");
  }
  return absl::BytesToHexString(bytes);
}

}  // namespace

Site::Site(Backend backend) : backend_(std::move(backend)), page_(LivePage()), token_(NewToken()) {}

Site::Response Site::Get(const std::string& target) const {
  const std::pair<std::string, std::string> parts = absl::StrSplit(target, "?token=");
  const auto& [path, token] = parts;
  if (token.size() != token_.size() ||
      CRYPTO_memcmp(token.data(), token_.data(), token.size()) != 0) {
    return {.status = 403, .body = "Open the whole address that `ringside ui` printed.\n"};
  }
  if (path == "/") return {.content_type = "text/html; charset=utf-8", .body = std::string(page_)};

  absl::string_view encoded = path;
  std::string question;
  if (!absl::ConsumePrefix(&encoded, "/answer/") || !absl::Base64Unescape(encoded, &question)) {
    return {.status = 404, .body = "There is no such page.\n"};
  }
  return {.content_type = "application/json",
          .body = Reply(backend_, absl::StrSplit(question, kSeparator))};
}

}  // namespace ringside::web
