// The producers that are attached, from their delivery until their last harvest is stored.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "daemon/ingest/committer.h"
#include "daemon/ingest/custody.h"
#include "daemon/ingest/fair_queue.h"
#include "daemon/ingest/gate.h"
#include "daemon/ingest/orphans.h"
#include "daemon/ingest/poller.h"
#include "daemon/ingest/process_watch.h"
#include "daemon/ingest/producer.h"
#include "daemon/ingest/switches.h"

namespace ringside::ingest {

// P1: a region has one reader. Another delivery of it joins the first, or waits until the first's
//     last harvest is stored, so that it finds the latest checkpoint.
// P2: the keeper is given a region from before its delivery is acknowledged until all of it is
//     stored.
// P3: a process's checkpoints are held from its first poll or flush until it has ended.
class Roster {
 public:
  Roster(Producer::Services& services, store::Store& store, Committer& committer, Poller& poller,
         const Custodian& custodian, Orphans& orphans);
  ~Roster();

  void Attach(Delivery delivery);

  // Queues a pass for each producer that has events or has ended, and takes new ones into custody.
  void Poll();
  // Queues a pass and a flush for every producer, or with `stopping` their last ones.
  void BeginRound(bool stopping);
  bool round_is_over() const { return owed_flushes_ == 0; }

  // Does about a millisecond of the queued work.
  void Work();
  bool has_work() const { return !queue_.empty(); }
  bool empty() const { return members_.empty() && waiting_.empty() && !has_uncommitted_; }

  // Whether a producer has ended or been taken into custody since the last call.
  bool TakeUncommitted() { return std::exchange(has_uncommitted_, false); }
  // Lets go of the producers whose last harvest is stored.
  void Retire(const std::vector<std::string>& prefixes);

  // Returns how many producers it applied to.
  size_t Apply(const Switch& change);
  std::vector<model::Scope> Describe(const model::Caller& caller) const;

 private:
  struct Member {
    const std::string prefix;
    Safekeeping::Ticket kept;
    Account& account;
    Lease place;
    // Until it ends.
    std::optional<Lease> connection;
    const pid_t pid;
    model::UniqueFd socket;
    ProcessWatch watch;
    std::unique_ptr<Producer> producer;

    std::optional<Ending> ending;
    // The one in progress.
    std::optional<Pass> pass;
    bool queued = false;
    bool wants_pass = false;
    bool owes_flush = false;
    // Its job is known, and earlier switches have been applied.
    bool introduced = false;
    // Whether an earlier daemon may have stored its custody, and whether this one has.
    bool resumed = false;
    bool in_custody = false;
  };

  struct Retiring {
    Safekeeping::Ticket kept;
    uint64_t bytes;
    std::optional<Lease> place;
  };

  void Enrol(Delivery delivery, const std::string& prefix, Resumption resumption);
  void Connect(Member& member, model::UniqueFd socket, uint32_t delivery);
  void Disconnect(Member& member);
  void NoticeExec(Member& newcomer);
  void CheckForEnd(Member& member);
  void End(Member& member, Ending ending);
  void Request(Member& member);
  void Advance(Member& member);
  Harvest WithCustody(Member& member, Harvest harvest) const;
  void Remove(Member& member);
  void AttachWaiting();

  Producer::Services& services_;
  store::Store& store_;
  Committer& committer_;
  Poller& poller_;
  const Custodian& custodian_;
  Orphans& orphans_;

  // All three by the prefix of their checkpoints.
  std::map<std::string, Member> members_;
  std::map<std::string, Retiring> retiring_;
  std::map<std::string, Delivery> waiting_;
  std::multimap<pid_t, Member*> by_pid_;

  FairQueue<Member> queue_;
  Switches switches_;
  uint64_t retiring_bytes_ = 0;
  size_t owed_flushes_ = 0;
  bool has_uncommitted_ = false;
};

}  // namespace ringside::ingest
