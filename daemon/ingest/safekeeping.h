// Shares the room in the descriptor keeper among users.
#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>

#include "daemon/ingest/account.h"
#include "daemon/ingest/keeper.h"

namespace ringside::ingest {

// While the keeper is full, the user who has the most in it gives way. For any thread.
class Safekeeping {
 public:
  // The keeper lets go of a name when the last ticket for it ends. Null if there is no keeper.
  using Ticket = std::shared_ptr<const void>;

  // `keeper` outlives this, and this its tickets.
  explicit Safekeeping(const DescriptorKeeper& keeper) : keeper_(keeper) {}

  // Hands `fd` over, unless the keeper has the name already.
  Ticket Keep(Account& account, const std::string& name, int fd);
  // For what the keeper has handed back.
  Ticket Resume(Account& account, const std::string& name);
  // What is kept now stays for the next daemon, whatever becomes of its tickets.
  void Bequeath();

 private:
  // These need the lock.
  bool MakeRoomFor(Account& account);
  Ticket Issue(Account& account, const std::string& name);

  void TakeBack(Account& account, const std::string& name);

  const DescriptorKeeper& keeper_;
  // Guards all below. Taken before the lock of an account.
  std::mutex mutex_;
  std::map<Account*, std::set<std::string>> kept_;
  size_t kept_count_ = 0;
  std::map<std::string, size_t> tickets_;
};

}  // namespace ringside::ingest
