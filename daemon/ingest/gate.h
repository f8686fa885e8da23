// Accepts connections within their users' quotas, and takes the regions that they deliver.
#pragma once

#include <sys/types.h>

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "daemon/ingest/account.h"
#include "daemon/ingest/ingestor.h"
#include "daemon/ingest/poller.h"
#include "daemon/ingest/region.h"

namespace ringside::ingest {

// A region that has passed the checks of the handshake.
struct Delivery {
  Account& account;
  Lease connection;
  // As the daemon sees it, or 0 where the kernel does not tell.
  pid_t pid = 0;
  // Not valid for a region that the keeper handed back.
  model::UniqueFd socket;
  uint32_t number = 0;
  model::UniqueFd memory;
  std::unique_ptr<Region> region;

  // What the keeper knows the memory by. It tells the next daemon the owner and the pid.
  std::string KeptName() const;
};

class Gate {
 public:
  Gate(model::UniqueFd listener, const Quotas& quotas, Poller& poller,
       std::function<void(Delivery)> on_delivery);
  ~Gate();

  // Delivers a region that an earlier daemon kept. False if it is refused.
  bool TakeBack(NamedFd kept);

  // Delivers all that was sent before this call.
  void CatchUp();
  // Whether accepting has failed, and waits for CatchUp.
  bool stalled() const { return stalled_; }

  const std::map<uid_t, Account>& accounts() const { return accounts_; }

 private:
  Account& AccountOf(uid_t uid);
  void Accept(int most);
  void Admit(model::UniqueFd socket);
  void Greet(int socket);
  // Closes the connection if the memory is refused.
  bool Deliver(Delivery delivery);

  const model::UniqueFd listener_;
  const Quotas quotas_;
  Poller& poller_;
  const std::function<void(Delivery)> on_delivery_;
  // How many producers the limit on open files has room for.
  uint64_t capacity_;
  bool stalled_ = false;
  std::map<uid_t, Account> accounts_;
  // By socket: the connections whose greeting has yet to come.
  std::map<int, Delivery> silent_;
};

}  // namespace ringside::ingest
