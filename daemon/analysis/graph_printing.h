// A parsed graph as text and as DOT.
#pragma once

#include <string>

#include "daemon/stats/graph.h"

namespace ringside::analysis {

// Such as "%20.1".
std::string EdgeText(const stats::Graph& graph, const stats::Graph::Edge& edge);
// Such as "%19 = [Float[4,4]] aten::_log_softmax(%18), dim=1".
std::string NodeText(const stats::Graph& graph, const stats::Graph::Node& node);

std::string GraphAsText(const stats::Graph& graph);
std::string GraphAsDot(const stats::Graph& graph);

// At most about `bytes` of it, cut between characters and marked with "...".
std::string CutText(const std::string& text, size_t bytes);

}  // namespace ringside::analysis
