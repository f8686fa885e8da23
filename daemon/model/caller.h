// Who is asking, and whose data they may see and control.
#pragma once

#include <string>

namespace ringside::model {

struct Caller {
  // Named like Scope::owner.
  std::string user;
  // Root, the group `ringside`, or a reader of the whole fleet.
  bool sees_all = false;

  bool MaySee(const std::string& owner) const { return sees_all || owner == user; }
};

}  // namespace ringside::model
