// How one graph differs from another.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "daemon/stats/graph.h"

namespace ringside::analysis {

// The likeliest causes in one line: inputs, then operators, constants and edges. Empty if the two
// are the same.
std::string GraphChange(const stats::Graph& before, const stats::Graph& after);

// Every node that differs, as lines that begin with "-" and "+".
std::string GraphDifference(const stats::Graph& before, const stats::Graph& after);

// Stands for a graph when looking for the one most like it.
class GraphSketch {
 public:
  explicit GraphSketch(const stats::Graph& graph);

  // How many nodes of the two have no equal in the other.
  size_t DistanceTo(const GraphSketch& other) const;

 private:
  // Sorted.
  std::vector<size_t> nodes_;
};

}  // namespace ringside::analysis
