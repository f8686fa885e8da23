// An update that is not yet whole. Making the rows of 100,000 names takes longer than a busy ring
// takes to fill, so the thread that reads rings leaves such work to another.
#pragma once

#include <cstdint>
#include <functional>
#include <utility>
#include <vector>

#include "daemon/model/update.h"

namespace ringside::model {

struct Draft {
  struct Addition {
    // Owns all that it reads, and may run on any thread.
    std::function<void(Update&)> add;
    // About how much memory that is.
    uint64_t bytes = 0;
  };

  Update begun;
  std::vector<Addition> additions;

  bool empty() const { return begun.empty() && additions.empty(); }

  Update Complete() && {
    for (Addition& addition : additions) std::exchange(addition.add, nullptr)(begun);
    return std::move(begun);
  }
};

}  // namespace ringside::model
