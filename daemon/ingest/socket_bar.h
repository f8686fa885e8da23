// Keeps a user who floods a socket from connecting to it for a while. All users share its queue,
// and only the file's permissions stop a connection before it has taken a place there.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <filesystem>
#include <map>

namespace ringside::ingest {

class SocketBar {
 public:
  // Lifts what an earlier daemon left.
  explicit SocketBar(std::filesystem::path socket);
  SocketBar(const SocketBar&) = delete;
  SocketBar& operator=(const SocketBar&) = delete;
  ~SocketBar();

  // False if the file is another user's, or its file system has no access control lists.
  bool Bar(uid_t uid);
  void LiftExpired();
  bool empty() const { return until_ns_.empty(); }

 private:
  bool Apply() const;

  const std::filesystem::path socket_;
  // By MonotonicNs.
  std::map<uid_t, int64_t> until_ns_;
};

}  // namespace ringside::ingest
