#include "daemon/analysis/graph_alignment.h"

#include <absl/hash/hash.h>

#include <algorithm>

namespace ringside::analysis {
namespace {

using NodeKeys = std::vector<size_t>;

// A stretch of nodes in each graph.
struct Stretch {
  uint32_t before_begin, before_end, after_begin, after_end;
};

size_t OperatorKey(const stats::Graph::Node& node) {
  // Python's inputs have names that last; numbered ones shift.
  const bool named = node.op == "input" && !node.id.starts_with('%');
  return absl::HashOf(node.op, named ? node.id : std::string());
}

NodeKeys KeysOf(const stats::Graph& graph, size_t (*key)(const stats::Graph::Node&)) {
  NodeKeys keys(graph.nodes.size());
  std::ranges::transform(graph.nodes, keys.begin(), key);
  return keys;
}

void PairNodes(size_t before, size_t after, GraphAlignment& alignment) {
  alignment.after_of[before] = static_cast<uint32_t>(after);
  alignment.before_of[after] = static_cast<uint32_t>(before);
}

// Pairs a longest common subsequence by Myers's method. Where that takes more than `work` steps, it
// pairs only the two ends.
void PairEqualKeys(const NodeKeys& before, const NodeKeys& after, Stretch in, int64_t& work,
                   GraphAlignment& alignment) {
  const auto both_left = [&] {
    return in.before_begin < in.before_end && in.after_begin < in.after_end;
  };
  while (both_left() && before[in.before_begin] == after[in.after_begin]) {
    PairNodes(in.before_begin++, in.after_begin++, alignment);
  }
  while (both_left() && before[in.before_end - 1] == after[in.after_end - 1]) {
    PairNodes(--in.before_end, --in.after_end, alignment);
  }
  if (!both_left()) return;

  const int width = static_cast<int>(in.before_end - in.before_begin);
  const int height = static_cast<int>(in.after_end - in.after_begin);
  // reach[d][i] is the greatest x after d edits, i of them removals; y is then x - 2i + d.
  std::vector<std::vector<int>> reach;
  const auto came_by_removal = [&](int d, int i) {
    return i == d || (i > 0 && reach[d - 1][i - 1] >= reach[d - 1][i]);
  };
  const auto start_of = [&](int d, int i) {
    if (d == 0) return 0;
    return came_by_removal(d, i) ? reach[d - 1][i - 1] + 1 : reach[d - 1][i];
  };
  for (int d = 0; work > 0; ++d) {
    reach.emplace_back(d + 1);
    for (int i = 0; i <= d; ++i) {
      int x = start_of(d, i);
      int y = x - 2 * i + d;
      for (--work; x < width && y < height; ++x, ++y, --work) {
        if (before[in.before_begin + x] != after[in.after_begin + y]) break;
      }
      reach[d][i] = x;
      if (x < width || y < height) continue;
      for (; d >= 0; --d) {
        for (x = start_of(d, i); x < reach[d][i]; ++x) {
          PairNodes(in.before_begin + x, in.after_begin + x - 2 * i + d, alignment);
        }
        if (d > 0 && came_by_removal(d, i)) --i;
      }
      return;
    }
  }
}

std::vector<Stretch> UnpairedStretches(const GraphAlignment& alignment) {
  std::vector<Stretch> stretches;
  const auto size = static_cast<uint32_t>(alignment.after_of.size());
  Stretch open{};
  for (uint32_t node = 0; node <= size; ++node) {
    open.before_end = node;
    open.after_end =
        node < size ? alignment.after_of[node] : static_cast<uint32_t>(alignment.before_of.size());
    if (open.after_end == GraphAlignment::kNone) continue;
    if (open.before_begin < node && open.after_begin < open.after_end) stretches.push_back(open);
    open = {.before_begin = node + 1, .after_begin = open.after_end + 1};
  }
  return stretches;
}

}  // namespace

size_t NodeSignature(const stats::Graph::Node& node) {
  return absl::HashOf(OperatorKey(node), node.shape, node.attributes);
}

GraphAlignment AlignGraphs(const stats::Graph& before, const stats::Graph& after) {
  constexpr int64_t kWorkPerPass = 8'000'000;
  GraphAlignment alignment{std::vector(before.nodes.size(), GraphAlignment::kNone),
                           std::vector(after.nodes.size(), GraphAlignment::kNone)};
  const auto pair_by = [&](const NodeKeys& before_keys, const NodeKeys& after_keys) {
    int64_t work = kWorkPerPass;
    for (const Stretch& stretch : UnpairedStretches(alignment)) {
      PairEqualKeys(before_keys, after_keys, stretch, work, alignment);
    }
  };

  const NodeKeys before_ops = KeysOf(before, OperatorKey);
  const NodeKeys after_ops = KeysOf(after, OperatorKey);
  // With the same operators in the same order, equal shapes elsewhere would only mislead.
  if (before_ops != after_ops) pair_by(KeysOf(before, NodeSignature), KeysOf(after, NodeSignature));
  pair_by(before_ops, after_ops);

  for (const Stretch& in : UnpairedStretches(alignment)) {
    const uint32_t count = in.before_end - in.before_begin;
    for (uint32_t i = 0; i < count && count == in.after_end - in.after_begin; ++i) {
      if (before.nodes[in.before_begin + i].is_input == after.nodes[in.after_begin + i].is_input) {
        PairNodes(in.before_begin + i, in.after_begin + i, alignment);
      }
    }
  }
  return alignment;
}

}  // namespace ringside::analysis
