// The processes that a daemon which is gone was reading.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "daemon/ingest/custody.h"
#include "daemon/ingest/gate.h"
#include "daemon/ingest/producer.h"
#include "daemon/store/store.h"

namespace ringside::ingest {

// A process looks for the next daemon only when it records or exits, which one that hangs or is
// killed never does. So its memory is fetched where that is allowed, and else its end is awaited.
class Orphans {
 public:
  Orphans(store::Store& store, const Custodian& us) : store_(store), us_(us) {}

  // Finds them in the store.
  void Gather();
  // Gives the gate the memory of those that would look for this daemon.
  void Fetch(Gate& gate) const;
  // Forgets one whose region has been accepted, and returns the host name that it is stored under.
  // `prefix` is that of its checkpoints.
  std::optional<std::string> Adopt(const std::string& prefix);
  bool empty() const { return orphans_.empty(); }

  // The prefixes of those that have ended. Their regions may still be on their way.
  std::vector<std::string> Ended() const;
  // What is to be stored of one that has ended, unless it has been adopted since.
  std::optional<Harvest> Bury(const std::string& prefix);

 private:
  struct Orphan {
    store::Checkpoint hold;
    Custody custody;
    RegionKey region;
    // Its process as it was first seen. Older custody gives only the scope's host.
    store::StoredState first;
  };

  bool HasRebooted(const Custodian& custodian) const { return custodian.boot != us_.boot; }
  bool HasLeftUs(const Custody& custody) const;
  bool HasEnded(const Orphan& orphan) const {
    return HasRebooted(orphan.custody.custodian) || orphan.custody.process.IsGone();
  }

  store::Store& store_;
  const Custodian& us_;
  std::map<std::string, Orphan> orphans_;
};

}  // namespace ringside::ingest
