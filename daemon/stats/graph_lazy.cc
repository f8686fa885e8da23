// The three forms in which lazy tensors dump a graph.
//
//   text     %20 = [Float[], Float[]] aten::nll_loss_forward(%19, %1), reduction=1
//   backend  %26 : Tensor, %27 : Tensor = aten::nll_loss_forward[source="..."](%22, %p1)
//   dot      node20 [label="aten::nll_loss_forward\nFloat[]\nreduction=1"]
//            node20 -> node22 [label="i=3,o=1"]
#include <absl/strings/ascii.h>

#include <algorithm>
#include <charconv>

#include "daemon/stats/graph_syntax.h"

namespace ringside::stats::graph_syntax {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

uint32_t LeadingNumber(std::string_view text) {
  uint32_t number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

bool LoadsData(const Graph::Node& node) {
  return node.inputs.empty() && (node.op.ends_with("::device_data") || node.op == "parameter");
}

class AssignmentParser {
 public:
  explicit AssignmentParser(Graph& graph) : graph_(graph) {}

  void Parse(std::string_view text) {
    text = Trim(text);
    if (text.starts_with("graph(")) {
      const size_t close = std::min(FindOutside(text, ')', 6), text.size());
      for (const auto parameter : SplitAtCommas(text.substr(6, close - 6))) {
        Add({.op = "input", .is_input = true}, parameter);
      }
      text.remove_prefix(close);
      TakeLine(text);
    }
    while (!text.empty()) {
      std::string_view line = TakeLine(text);
      if (line.empty() || line == "IR {" || line == "}") continue;
      // TorchScript ends a line with the place in the source.
      line = Trim(line.substr(0, line.starts_with('%') ? FindOutside(line, '#') : kNowhere));
      if (!ParseAssignment(line)) AddWhole(line);
    }
  }

 private:
  bool ParseAssignment(std::string_view line) {
    Graph::Node node;
    if (line.starts_with("ROOT ")) {
      line.remove_prefix(5);
      node.attributes.emplace_back("ROOT", "0");
    }
    const size_t equals = line.starts_with('%') ? FindOutside(line, '=') : kNowhere;
    if (equals == kNowhere) return false;
    const std::string_view value = Trim(line.substr(equals + 1));

    // A shape may be a tuple in parentheses; the call is the first word that has them inside.
    size_t word = 0;
    size_t open = kNowhere;
    while (word < value.size()) {
      const size_t end = std::min(FindOutside(value, ' ', word), value.size());
      open = FindOutside(value.substr(0, end), '(', word);
      if (open != kNowhere && open != word) break;
      word = end + 1;
    }
    const size_t close = word < value.size() ? FindOutside(value, ')', open + 1) : kNowhere;
    if (close == kNowhere) return false;

    std::string_view shape = Trim(value.substr(0, word));
    if (shape.starts_with('[') && shape.ends_with(']')) shape = shape.substr(1, shape.size() - 2);
    node.shape = shape;
    std::string_view op = value.substr(word, open - word);
    if (const size_t bracket = op.find('['); bracket != kNowhere && op.ends_with(']')) {
      AddAttributes(op.substr(bracket + 1, op.size() - bracket - 2), node);
      op = op.substr(0, bracket);
    }
    node.op = op;
    AddArguments(Link(value.substr(open + 1, close - open - 1), node), node);
    AddAttributes(value.substr(close + 1), node);
    node.is_input = LoadsData(node);
    Add(std::move(node), line.substr(0, equals));
    return true;
  }

  static void AddAttributes(std::string_view list, Graph::Node& node) {
    for (const std::string_view piece : SplitAtCommas(list)) AddAttribute(piece, node);
  }

  void AddWhole(std::string_view line) {
    Graph::Node node;
    node.op = Link(line, node);
    if (line.starts_with("return (")) {
      AddArguments(node.op.substr(6), node);
      node.op = "return";
    }
    graph_.nodes.push_back(std::move(node));
  }

  // `results` lists the node's names, each with a type or without.
  void Add(Graph::Node node, std::string_view results) {
    uint32_t output = 0;
    for (const std::string_view result : SplitAtCommas(results)) {
      const size_t colon = result.find(':');
      const std::string_view name = Trim(result.substr(0, colon));
      if (output == 0) node.id = name;
      if (colon != kNowhere) {
        node.shape.append(node.shape.empty() ? "" : ", ").append(Trim(result.substr(colon + 1)));
      }
      values_.Define(name, {static_cast<uint32_t>(graph_.nodes.size()), output++});
    }
    graph_.nodes.push_back(std::move(node));
  }

  // Makes the values named in `text` inputs of `node`, and returns the text with "_" for them.
  std::string Link(std::string_view text, Graph::Node& node) const {
    std::string pattern;
    for (size_t i = 0; i < text.size();) {
      size_t end = i + 1;
      std::optional<Graph::Edge> edge;
      if (text[i] == '%') {
        while (end < text.size() && (absl::ascii_isalnum(text[end]) || text[end] == '_' ||
                                     text[end] == '.' || text[end] == '-')) {
          ++end;
        }
        edge = Resolve(text.substr(i, end - i));
      }
      if (edge) node.inputs.push_back(*edge);
      pattern.append(edge ? "_" : text.substr(i, end - i));
      i = end;
    }
    return pattern;
  }

  std::optional<Graph::Edge> Resolve(std::string_view name) const {
    std::optional<Graph::Edge> edge = values_.Find(name);
    if (const size_t dot = name.rfind('.'); !edge && dot != kNowhere) {
      edge = values_.Find(name.substr(0, dot));
      if (edge) edge->output = LeadingNumber(name.substr(dot + 1));
    }
    return edge;
  }

  Graph& graph_;
  Values values_;
};

class DotParser {
 public:
  explicit DotParser(Graph& graph) : graph_(graph) {}

  void Parse(std::string_view text) {
    while (!text.empty()) {
      const std::string_view line = TakeLine(text);
      if (line.empty() || line == "}" || (line.starts_with("digraph") && line.ends_with('{'))) {
        continue;
      }
      const std::string_view head =
          Trim(line.substr(0, std::min(FindOutside(line, '['), FindOutside(line, ';'))));
      if (const size_t arrow = head.find("->"); arrow != kNowhere) {
        AddEdge(Trim(head.substr(0, arrow)), Trim(head.substr(arrow + 2)), LabelOf(line));
      } else {
        Describe(graph_.nodes[NodeNamed(head)], LabelOf(line));
      }
    }
    // Edges are printed from the last node to the first.
    std::ranges::stable_sort(wires_, {}, &Wire::position);
    for (const Wire& wire : wires_) graph_.nodes[wire.to].inputs.push_back(wire.from);
    for (Graph::Node& node : graph_.nodes) node.is_input = LoadsData(node);
  }

 private:
  struct Wire {
    Graph::Edge from;
    uint32_t to;
    uint32_t position;
  };

  static std::string_view LabelOf(std::string_view line) {
    constexpr std::string_view kKey = "label=\"";
    const size_t key = line.find(kKey);
    if (key == kNowhere) return {};
    // PyTorch does not escape quotes in a label, so it runs to the last one.
    const std::string_view rest = line.substr(key + kKey.size());
    return rest.substr(0, rest.rfind('"'));
  }

  static void Describe(Graph::Node& node, std::string_view label) {
    for (size_t index = 0; !label.empty(); ++index) {
      const std::string_view piece = label.substr(0, label.find("\\n"));
      label.remove_prefix(std::min(label.size(), piece.size() + 2));
      if (index == 0) {
        node.op = piece;
      } else if (index == 1 && piece.find('=') == kNowhere) {
        node.shape = piece;
      } else {
        AddAttribute(piece, node);
      }
    }
  }

  void AddEdge(std::string_view from, std::string_view to, std::string_view label) {
    const auto number = [label](std::string_view key) {
      const size_t found = label.find(key);
      return found == kNowhere ? 0 : LeadingNumber(label.substr(found + key.size()));
    };
    wires_.push_back({{NodeNamed(from), number("o=")}, NodeNamed(to), number("i=")});
  }

  uint32_t NodeNamed(std::string_view name) {
    if (const auto known = values_.Find(name)) return known->node;
    const auto index = static_cast<uint32_t>(graph_.nodes.size());
    values_.Define(name, {index});
    graph_.nodes.push_back({.id = std::string(name), .op = std::string(name)});
    return index;
  }

  Graph& graph_;
  Values values_;
  std::vector<Wire> wires_;
};

}  // namespace

void ParseAssignments(std::string_view text, Graph& graph) { AssignmentParser(graph).Parse(text); }

void ParseDot(std::string_view text, Graph& graph) { DotParser(graph).Parse(text); }

}  // namespace ringside::stats::graph_syntax
