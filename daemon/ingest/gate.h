// Accepts connections within their users' quotas, and takes the regions that they deliver.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "daemon/ingest/account.h"
#include "daemon/ingest/poller.h"
#include "daemon/ingest/region.h"
#include "daemon/ingest/safekeeping.h"
#include "daemon/ingest/socket_bar.h"
#include "daemon/model/caller.h"

namespace ringside::ingest {

// A region that has passed the checks of the handshake.
struct Delivery {
  Account& account;
  Lease place;
  // As the daemon sees it, or 0 where the kernel does not tell.
  pid_t pid = 0;
  // Not valid for a region that the process did not send itself.
  model::UniqueFd socket;
  uint32_t number = 0;
  model::UniqueFd memory;
  Safekeeping::Ticket kept;
  std::unique_ptr<Region> region;
};

// The socket's queue is short, and a process that ends while it is full is never seen. So the gate
// has a thread that does nothing but empty it. All methods are for the draining thread.
class Gate {
 public:
  // `on_arrival` is called, on either thread, when there is something for Next.
  Gate(model::UniqueFd listener, const std::filesystem::path& path, const Quotas& quotas,
       DescriptorKeeper keeper, std::function<void()> on_arrival);
  ~Gate();
  bool valid() const { return poller_.valid(); }

  // Start and stop the thread.
  void Open();
  void Close();
  // What the keeper has now stays there for the next daemon.
  void Bequeath() { safekeeping_.Bequeath(); }

  // Takes in all that was sent before this call. Returns how many arrivals wait then.
  size_t CatchUp();
  // Takes in memory that was fetched from its process.
  void Add(uid_t uid, pid_t pid, const layout::RegionId& id, model::UniqueFd memory);

  bool has_arrivals() const { return arrival_count_ > 0; }
  // The oldest arrival, unless there is none or its memory is refused.
  std::optional<Delivery> Next();

  std::vector<Refusal> Refusals(const model::Caller& caller);
  // Not while the thread runs.
  const std::map<uid_t, Account>& accounts() const { return accounts_; }

 private:
  void Run();
  void TakeBack(NamedFd kept);

  // These need the lock.
  Delivery NewDelivery(uid_t uid, pid_t pid);
  // Why the delivery gets no place, or null.
  const char* TakePlace(Delivery& delivery);
  void Listen();
  void Accept(int most);
  void Admit(model::UniqueFd socket);
  void Greet(int socket);
  // For a connection that brings nothing.
  void NoteWaste(const Delivery& delivery);
  void Keep(Delivery& delivery, const layout::RegionId& id);
  void Arrive(Delivery delivery);

  const model::UniqueFd listener_;
  const Quotas quotas_;
  DescriptorKeeper keeper_;
  const std::function<void()> on_arrival_;
  // How many producers the limit on open files has room for.
  const uint64_t capacity_;
  std::atomic<size_t> arrival_count_ = 0;

  // Guards all below. Taken before the locks of the safekeeping and of an account.
  std::mutex mutex_;
  Poller poller_;
  std::map<uid_t, Account> accounts_;
  Safekeeping safekeeping_{keeper_};
  // By socket: the connections whose greeting has yet to come.
  std::map<int, Delivery> silent_;
  std::deque<Delivery> arrivals_;
  // Accepting has failed, and is tried again after a while.
  bool stalled_ = false;
  bool closing_ = false;
  // Since the socket's queue was last empty.
  int accepted_in_a_row_ = 0;
  std::map<uid_t, int> wasted_in_a_row_;
  SocketBar bar_;
  Refusal crowding_;

  std::thread thread_;
};

}  // namespace ringside::ingest
