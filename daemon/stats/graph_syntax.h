// What the parsers of printed graphs share.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "daemon/stats/graph.h"

namespace ringside::stats::graph_syntax {

// The attribute that holds the operands that are not nodes, with "_" for those that are.
inline constexpr char kArguments[] = "arguments";

std::string_view Trim(std::string_view text);

// Removes the first line from `text`, and returns it trimmed.
std::string_view TakeLine(std::string_view& text);

// Where the quoted string that begins at `open` ends, or the size of `text`.
size_t SkipQuoted(std::string_view text, size_t open);

// The first `wanted` at or after `from` that is in no quotes or brackets, or npos. It may be an
// opening bracket, or the closing one of a bracket that opened before `from`.
size_t FindOutside(std::string_view text, char wanted, size_t from = 0);

// The trimmed pieces between the commas that are in no quotes or brackets; none is empty.
std::vector<std::string_view> SplitAtCommas(std::string_view text);

// Adds "key=value", or joins a piece without a key to the attribute before it.
void AddAttribute(std::string_view piece, Graph::Node& node);

// Keeps `pattern` as kArguments unless it only lists nodes.
void AddArguments(std::string pattern, Graph::Node& node);

// What each printed name refers to.
class Values {
 public:
  void Define(std::string_view name, Graph::Edge edge) { edges_[std::string(name)] = edge; }
  std::optional<Graph::Edge> Find(std::string_view name) const;

 private:
  absl::flat_hash_map<std::string, Graph::Edge> edges_;
};

void ParseAssignments(std::string_view text, Graph& graph);
void ParseDot(std::string_view text, Graph& graph);
void ParseFx(std::string_view text, Graph& graph);

}  // namespace ringside::stats::graph_syntax
