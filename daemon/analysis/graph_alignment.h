// Which node of one graph is which node of another.
#pragma once

#include <cstdint>
#include <vector>

#include "daemon/stats/graph.h"

namespace ringside::analysis {

struct GraphAlignment {
  static constexpr uint32_t kNone = UINT32_MAX;

  // By node of the one graph: its partner in the other. Pairs keep their order.
  std::vector<uint32_t> after_of;
  std::vector<uint32_t> before_of;
};

// Pairs equal nodes, then those with the same operator, then those that took another's place.
GraphAlignment AlignGraphs(const stats::Graph& before, const stats::Graph& after);

// Covers operator, shape and attributes. It differs from process to process.
size_t NodeSignature(const stats::Graph::Node& node);

}  // namespace ringside::analysis
