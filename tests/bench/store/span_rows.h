// Rows like those that the span reducer makes in one flush.
#pragma once

#include <cmath>
#include <random>
#include <string>
#include <vector>

#include "daemon/model/update.h"

namespace ringside::bench {

// For each name, a distribution of `calls` durations that vary by a third, and their self time.
inline std::vector<model::Row> SpanRows(int names, int calls, unsigned seed = 1) {
  std::mt19937 random(seed);
  std::lognormal_distribution<double> noise(0, 0.3);
  std::vector<model::Row> rows;
  for (int name = 0; name < names; ++name) {
    model::Row time{"span", "model.layer" + std::to_string(name) + ".forward", "time"};
    for (int call = 0; call < calls; ++call) {
      time.aggregate.Add(std::round((1000 + (name % 997 * 100)) * noise(random)));
    }
    rows.push_back({"span", time.name, "self", {}, {time.aggregate.count, time.aggregate.sum}});
    rows.push_back(std::move(time));
  }
  return rows;
}

}  // namespace ringside::bench
