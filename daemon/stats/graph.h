// A computation graph, whichever way its framework printed it.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace ringside::stats {

namespace graph_format {
// A lazy tensor's `IR { ... }`.
inline constexpr char kText[] = "text";
inline constexpr char kDot[] = "dot";
// TorchScript's IR, or XLA's HLO.
inline constexpr char kBackend[] = "backend";
// The Python that torch.fx prints.
inline constexpr char kFx[] = "fx";
// Anything else: each line is a node.
inline constexpr char kPlain[] = "plain";
}  // namespace graph_format

struct Graph {
  struct Edge {
    // An index into `nodes`, and which of that node's results.
    uint32_t node = 0;
    uint32_t output = 0;
  };

  struct Node {
    // As printed, such as "%3" or "L_x_". It is no part of the identity.
    std::string id;
    std::string op;
    std::string shape;
    // In the order printed, without those that only tell where the node came from.
    std::vector<std::pair<std::string, std::string>> attributes;
    std::vector<Edge> inputs;
    // Whether it stands for data that is passed in.
    bool is_input = false;
  };

  std::string format;
  std::vector<Node> nodes;
};

// Tells the format from the text. It never fails: a line that it cannot take apart is kept whole as
// a node, so that it still counts in identity and difference.
Graph ParseGraph(std::string_view text);

// Neither part is enough alone: backend text has no shapes, and frameworks have given equal hashes
// to different wiring.
std::string IdentityOf(const Graph& graph, std::string_view framework_hashes);

}  // namespace ringside::stats
