#include "daemon/model/users.h"

#include <pwd.h>

#include <vector>

#include "daemon/model/text.h"

namespace ringside::model {

std::string UserName(uid_t uid) {
  passwd entry{};
  passwd* found = nullptr;
  std::vector<char> buffer(size_t{64} << 10);
  getpwuid_r(uid, &entry, buffer.data(), buffer.size(), &found);
  return found != nullptr ? RepairUtf8(found->pw_name) : std::to_string(uid);
}

}  // namespace ringside::model
