#include "daemon/analysis/graph_difference.h"

#include <absl/hash/hash.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <array>
#include <functional>

#include "daemon/analysis/graph_alignment.h"
#include "daemon/analysis/graph_printing.h"

namespace ringside::analysis {
namespace {

using stats::Graph;
constexpr uint32_t kNoPartner = GraphAlignment::kNone;

// Causes come before their effects.
enum ChangeKind : uint8_t {
  kInputShape,
  kReplaced,
  kAdded,
  kRemoved,
  kConstant,
  kEdge,
  kInputAdded,
  kInputRemoved,
  kOtherShape,
  kChangeKinds
};

std::string Brief(const std::string& text) { return CutText(text.empty() ? "none" : text, 80); }

std::string Called(const Graph::Node& node) {
  if (node.is_input) return absl::StrCat("input ", Brief(node.id));
  return node.id.empty() ? Brief(node.op) : absl::StrCat(Brief(node.op), " at ", Brief(node.id));
}

std::string AttributeChange(const Graph::Node& before, const Graph::Node& after) {
  const auto [was, is] = std::ranges::mismatch(before.attributes, after.attributes);
  const bool has_was = was != before.attributes.end();
  const bool has_is = is != after.attributes.end();
  // One that is gone makes those after it move up.
  const bool gone = !has_is || (has_was && before.attributes.size() > after.attributes.size());
  const std::string& key = gone ? was->first : is->first;
  const auto value = [&](const Graph::Node& node) {
    const auto found =
        std::ranges::find(node.attributes, key, [](auto& pair) { return pair.first; });
    return Brief(found == node.attributes.end() ? "" : found->second);
  };
  return absl::StrCat("constant ", Brief(key), " of ", Called(after), ": ", value(before), " -> ",
                      value(after));
}

class GraphComparison {
 public:
  GraphComparison(const Graph& before, const Graph& after)
      : before_(before), after_(after), alignment_(AlignGraphs(before, after)) {}

  // Visits the nodes in order, each with its partner or kNoPartner.
  void ForEachPair(const std::function<void(uint32_t was, uint32_t is)>& visit) const {
    uint32_t was = 0;
    for (uint32_t is = 0; is <= after_.nodes.size(); ++is) {
      while (was < before_.nodes.size() && alignment_.after_of[was] == kNoPartner) {
        visit(was++, kNoPartner);
      }
      if (is == after_.nodes.size()) break;
      visit(alignment_.before_of[is] == kNoPartner ? kNoPartner : was++, is);
    }
  }

  // Calls `note` with each way in which the pair differs, and a function that puts it in words.
  template <typename Note>
  void Compare(uint32_t was_index, uint32_t is_index, Note note) const {
    if (was_index == kNoPartner || is_index == kNoPartner) {
      const bool added = was_index == kNoPartner;
      const Graph::Node& node = added ? after_.nodes[is_index] : before_.nodes[was_index];
      const auto kind =
          node.is_input ? std::pair(kInputAdded, kInputRemoved) : std::pair(kAdded, kRemoved);
      note(added ? kind.first : kind.second, [&] {
        return absl::StrCat(node.is_input ? "" : "operator ", Called(node),
                            added ? " added" : " removed");
      });
      return;
    }
    const Graph::Node& was = before_.nodes[was_index];
    const Graph::Node& is = after_.nodes[is_index];
    if (was.op != is.op) {
      note(kReplaced, [&] { return absl::StrCat("operator ", Brief(was.op), " -> ", Called(is)); });
      return;
    }
    if (was.shape != is.shape) {
      note(is.is_input ? kInputShape : kOtherShape, [&] {
        return absl::StrCat("shape of ", Called(is), ": ", Brief(was.shape), " -> ",
                            Brief(is.shape));
      });
    }
    if (was.attributes != is.attributes) note(kConstant, [&] { return AttributeChange(was, is); });
    for (size_t i = 0; i < std::max(was.inputs.size(), is.inputs.size()); ++i) {
      if (!Rewired(was, is, i)) continue;
      note(kEdge, [&] {
        return absl::StrCat("edge into operand ", i, " of ", Called(is), ": ",
                            Operand(before_, was, i), " -> ", Operand(after_, is, i));
      });
    }
  }

 private:
  static std::string Operand(const Graph& graph, const Graph::Node& node, size_t index) {
    return Brief(index < node.inputs.size() ? EdgeText(graph, node.inputs[index]) : "");
  }

  // An edge to a node that came or went is told of by that node.
  bool Rewired(const Graph::Node& was, const Graph::Node& is, size_t index) const {
    if (index >= was.inputs.size() || index >= is.inputs.size()) return true;
    const uint32_t expected = alignment_.after_of[was.inputs[index].node];
    const Graph::Edge& actual = is.inputs[index];
    if (expected == kNoPartner || alignment_.before_of[actual.node] == kNoPartner) return false;
    return actual.node != expected || actual.output != was.inputs[index].output;
  }

  const Graph& before_;
  const Graph& after_;
  const GraphAlignment alignment_;
};

}  // namespace

std::string GraphChange(const Graph& before, const Graph& after) {
  constexpr size_t kMostCauses = 3;
  std::array<size_t, kChangeKinds> counts = {};
  std::array<std::string, kChangeKinds> firsts;
  const GraphComparison comparison(before, after);
  comparison.ForEachPair([&](uint32_t was, uint32_t is) {
    comparison.Compare(was, is, [&](ChangeKind kind, const auto& words) {
      if (counts[kind]++ == 0) firsts[kind] = words();
    });
  });

  std::vector<std::string> causes;
  for (size_t kind = 0; kind < kChangeKinds && causes.size() < kMostCauses; ++kind) {
    if (counts[kind] == 0 || (kind == kOtherShape && !causes.empty())) continue;
    causes.push_back(firsts[kind]);
    if (counts[kind] > 1) absl::StrAppend(&causes.back(), " (and ", counts[kind] - 1, " more)");
  }
  return absl::StrJoin(causes, "; ");
}

std::string GraphDifference(const Graph& before, const Graph& after) {
  std::string text;
  const GraphComparison comparison(before, after);
  comparison.ForEachPair([&](uint32_t was, uint32_t is) {
    bool differs = false;
    comparison.Compare(was, is, [&](ChangeKind, const auto&) { differs = true; });
    if (!differs) return;
    if (was != kNoPartner) absl::StrAppend(&text, "- ", NodeText(before, before.nodes[was]), "\n");
    if (is != kNoPartner) absl::StrAppend(&text, "+ ", NodeText(after, after.nodes[is]), "\n");
  });
  return text;
}

GraphSketch::GraphSketch(const Graph& graph) {
  nodes_.reserve(graph.nodes.size());
  for (const Graph::Node& node : graph.nodes) {
    size_t hash = NodeSignature(node);
    for (const Graph::Edge& edge : node.inputs) {
      hash = absl::HashOf(hash, graph.nodes[edge.node].op, edge.output);
    }
    nodes_.push_back(hash);
  }
  std::ranges::sort(nodes_);
}

size_t GraphSketch::DistanceTo(const GraphSketch& other) const {
  std::vector<size_t> unmatched;
  std::ranges::set_symmetric_difference(nodes_, other.nodes_, std::back_inserter(unmatched));
  return unmatched.size();
}

}  // namespace ringside::analysis
