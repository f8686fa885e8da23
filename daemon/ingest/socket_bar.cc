#include "daemon/ingest/socket_bar.h"

#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include <string>
#include <utility>

#include "daemon/ingest/clock.h"

namespace ringside::ingest {
namespace {

constexpr char kAccessList[] = "system.posix_acl_access";
constexpr int64_t kBarNs = 10'000'000'000;

}  // namespace

SocketBar::SocketBar(std::filesystem::path socket) : socket_(std::move(socket)) {
  if (getxattr(socket_.c_str(), kAccessList, nullptr, 0) > 0) Apply();
}

SocketBar::~SocketBar() {
  if (!std::exchange(until_ns_, {}).empty()) Apply();
}

bool SocketBar::Bar(uid_t uid) {
  // Neither is bound by the list.
  struct stat file = {};
  if (uid == 0 || stat(socket_.c_str(), &file) != 0 || uid == file.st_uid) return false;
  until_ns_[uid] = MonotonicNs() + kBarNs;
  if (Apply()) return true;
  until_ns_.erase(uid);
  return false;
}

void SocketBar::LiftExpired() {
  const int64_t now_ns = MonotonicNs();
  if (std::erase_if(until_ns_, [&](const auto& bar) { return bar.second <= now_ns; }) > 0) Apply();
}

// The kernel's own form of the list, whose entries go by tag and then by id.
bool SocketBar::Apply() const {
  if (until_ns_.empty()) return removexattr(socket_.c_str(), kAccessList) == 0;
  struct stat file = {};
  if (stat(socket_.c_str(), &file) != 0) return false;
  const posix_acl_xattr_header header = {POSIX_ACL_XATTR_VERSION};
  std::string list(reinterpret_cast<const char*>(&header), sizeof header);
  const auto add = [&](uint16_t tag, mode_t bits, uint32_t id = ACL_UNDEFINED_ID) {
    const posix_acl_xattr_entry entry = {tag, static_cast<uint16_t>(bits & S_IRWXO), id};
    list.append(reinterpret_cast<const char*>(&entry), sizeof entry);
  };
  add(ACL_USER_OBJ, file.st_mode >> 6);
  for (const auto& [uid, until_ns] : until_ns_) add(ACL_USER, 0, uid);
  add(ACL_GROUP_OBJ, file.st_mode >> 3);
  add(ACL_MASK, file.st_mode >> 3);
  add(ACL_OTHER, file.st_mode);
  return setxattr(socket_.c_str(), kAccessList, list.data(), list.size(), 0) == 0;
}

}  // namespace ringside::ingest
