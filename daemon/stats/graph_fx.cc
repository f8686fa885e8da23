// The Python that torch.fx prints for a graph:
//
//   def forward(self, L_x_: "f32[4, 8][8, 1]cpu"):
//       l_x_ = L_x_
//       # File: model.py:6 in f, code: y = relu(x)
//       y: "f32[4, 8][8, 1]cpu" = torch.relu(l_x_, inplace = False);  l_x_ = None
//       return (y,)
#include <absl/strings/ascii.h>

#include <algorithm>

#include "daemon/stats/graph_syntax.h"

namespace ringside::stats::graph_syntax {
namespace {

bool IsWordLetter(char c) { return absl::ascii_isalnum(c) || c == '_'; }

// Removes one statement from `text`, and returns it on one line, without comments.
std::string TakeStatement(std::string_view& text) {
  std::string statement;
  int64_t depth = 0;
  do {
    const std::string_view line = TakeLine(text);
    size_t end = 0;
    while (end < line.size() && line[end] != '#') {
      const char c = line[end];
      if (c == '(' || c == '[' || c == '{') ++depth;
      if (c == ')' || c == ']' || c == '}') --depth;
      end = c == '"' || c == '\'' ? SkipQuoted(line, end) : end + 1;
    }
    statement.append(statement.empty() ? "" : " ").append(Trim(line.substr(0, end)));
  } while (depth > 0 && !text.empty());
  return statement;
}

// Such as `y: "f32[4]cpu"`.
Graph::Node Declared(std::string_view declaration) {
  const size_t colon = declaration.find(':');
  Graph::Node node{.id = std::string(Trim(declaration.substr(0, colon)))};
  if (colon != std::string_view::npos) {
    std::string_view shape = Trim(declaration.substr(colon + 1));
    if (shape.size() >= 2 && shape.starts_with('"')) shape = shape.substr(1, shape.size() - 2);
    node.shape = shape;
  }
  return node;
}

// Makes "_ * 2" into "_ * _", so that a changed number reads as a constant, not as an operator.
std::string WithoutNumbers(std::string_view pattern) {
  std::string op;
  for (size_t i = 0; i < pattern.size();) {
    size_t end = i + 1;
    if (IsWordLetter(pattern[i])) {
      while (end < pattern.size() && (IsWordLetter(pattern[end]) || pattern[end] == '.')) ++end;
    }
    op.append(absl::ascii_isdigit(pattern[i]) ? "_" : pattern.substr(i, end - i));
    i = end;
  }
  return op;
}

class FxParser {
 public:
  explicit FxParser(Graph& graph) : graph_(graph) {}

  void Parse(std::string_view text) {
    while (!text.empty()) {
      const std::string whole = TakeStatement(text);
      // What follows a semicolon only frees values.
      const std::string_view statement = std::string_view(whole).substr(0, FindOutside(whole, ';'));
      if (statement.empty() || statement.starts_with("class ")) continue;
      if (statement.starts_with("def ")) {
        AddParameters(statement);
      } else if (statement.starts_with("return ")) {
        Graph::Node node{.op = "return"};
        AddArguments(Link(statement.substr(7), node), node);
        Add(std::move(node));
      } else if (const size_t equals = FindOutside(statement, '='); equals < statement.size()) {
        AddValue(Declared(statement.substr(0, equals)), Trim(statement.substr(equals + 1)));
      } else {
        AddValue({}, statement);
      }
    }
  }

 private:
  void AddParameters(std::string_view definition) {
    const size_t begin = definition.find('(') + 1;
    const size_t end = FindOutside(definition, ')', begin);
    for (const std::string_view parameter : SplitAtCommas(definition.substr(begin, end - begin))) {
      if (parameter == "self") continue;
      Graph::Node node = Declared(parameter);
      node.op = "input";
      node.is_input = true;
      Add(std::move(node));
    }
  }

  void AddValue(Graph::Node node, std::string_view expression) {
    if (const auto alias = values_.Find(expression)) {
      values_.Define(node.id, *alias);
      return;
    }
    const std::string pattern = Link(expression, node);
    const auto callee = static_cast<size_t>(
        std::ranges::find_if(pattern, [](char c) { return !IsWordLetter(c) && c != '.'; }) -
        pattern.begin());
    if (callee > 0 && pattern[callee] == '(' &&
        FindOutside(pattern, ')', callee + 1) == pattern.size() - 1) {
      // A method's object is its first input.
      const size_t begin = pattern.starts_with("_.") ? 2 : 0;
      node.op = pattern.substr(begin, callee - begin);
      AddArguments(pattern.substr(callee + 1, pattern.size() - callee - 2), node);
    } else {
      node.op = WithoutNumbers(pattern);
      if (node.op != pattern) AddArguments(pattern, node);
    }
    Add(std::move(node));
  }

  void Add(Graph::Node node) {
    values_.Define(node.id, {static_cast<uint32_t>(graph_.nodes.size())});
    graph_.nodes.push_back(std::move(node));
  }

  // Makes the values named in `text` inputs of `node`, and returns the text with "_" for them.
  std::string Link(std::string_view text, Graph::Node& node) const {
    std::string pattern;
    for (size_t i = 0; i < text.size();) {
      size_t end = text[i] == '"' || text[i] == '\'' ? SkipQuoted(text, i) : i + 1;
      std::optional<Graph::Edge> edge;
      if (IsWordLetter(text[i])) {
        while (end < text.size() && IsWordLetter(text[end])) ++end;
        const bool member = i > 0 && text[i - 1] == '.';
        const bool keyword = text.substr(end).starts_with(" = ");
        if (!member && !keyword) edge = values_.Find(text.substr(i, end - i));
      }
      if (edge) node.inputs.push_back(*edge);
      pattern.append(edge ? "_" : text.substr(i, end - i));
      i = end;
    }
    return pattern;
  }

  Graph& graph_;
  Values values_;
};

}  // namespace

void ParseFx(std::string_view text, Graph& graph) { FxParser(graph).Parse(text); }

}  // namespace ringside::stats::graph_syntax
