// Sends the messages of sd_notify(3). They are written directly, because libsystemd has no static
// archive and the program must start without it.
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include <condition_variable>
#include <deque>
#include <mutex>
#include <string>
#include <thread>

#include "daemon/model/unique_fd.h"

namespace ringside::app {

// No caller waits for a busy manager, and no message is lost to one: what it cannot take at once
// follows in order, from a thread. For any thread.
class Notifier {
 public:
  // `address` is as in NOTIFY_SOCKET. Throws cli::Error.
  explicit Notifier(const std::string& address);
  // Sends what is left, for as long as the manager makes progress.
  ~Notifier();

  void Tell(const std::string& state);
  // These two are for the descriptor store. It must not have the name yet.
  void Store(const std::string& name, int fd);
  void Remove(const std::string& name);

 private:
  struct Message {
    std::string text;
    model::UniqueFd fd;
  };

  // Needs the lock.
  void Post(std::string text, int fd);
  // False if the manager has no room.
  bool TrySend(const std::string& text, int fd, int flags) const;
  void SendQueued();

  sockaddr_un address_;
  const socklen_t address_size_;
  const model::UniqueFd socket_;

  // Guards all below.
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Message> queue_;
  // A message that has left the queue is on its way.
  bool sending_ = false;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace ringside::app
