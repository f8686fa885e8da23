#include "daemon/analysis/graphs_view.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <map>
#include <set>

#include "daemon/analysis/coverage.h"
#include "daemon/analysis/graph_difference.h"
#include "daemon/analysis/graph_printing.h"
#include "daemon/analysis/messages.h"
#include "daemon/model/kinds.h"
#include "daemon/model/status_macros.h"
#include "daemon/stats/graph_reducer.h"
#include "ringside/v1/files.pb.h"
#include "ringside/v1/graphs.pb.h"

namespace ringside::analysis {
namespace {

namespace of_graph = stats::graph_attribute;

// A healthy loop can make three: the first step, the usual one and a short last batch.
constexpr size_t kRecompilingGraphs = 4;
// A graph is compared with this many before it, and with the most frequent of all before it.
constexpr size_t kRecentGraphs = 16;

struct SeenGraph {
  std::string Get(std::string_view key) const {
    return std::string(model::AttributeOf(attributes, key));
  }

  // Those of its first sighting.
  model::Attributes attributes;
  model::Aggregate seen;
  model::Aggregate compiled;
};

struct GraphSite {
  model::Scope group;
  std::string name;
  // In the order in which they appeared.
  std::vector<SeenGraph> graphs;
  size_t most_in_one_rank = 0;
};

absl::StatusOr<std::vector<GraphSite>> ReadSites(const Context& context, Coverage& coverage) {
  store::RowQuery query = context.RowsOf(stats::kGraphKind);
  query.group_by = {true, true, true, true, true};
  RINGSIDE_ASSIGN_OR_RETURN(const store::RowSet rows,
                            context.snapshot().Rows(context.scopes(), query));
  coverage.Add(rows.basis);

  struct Gathered {
    std::map<std::string, SeenGraph> by_hash;
    std::map<model::Scope, std::set<std::string>> hashes_by_scope;
  };
  std::map<std::tuple<model::Scope, std::string, std::string, std::string>, Gathered> gathered;
  for (const auto& [scope, start_ns, end_ns, row] : rows.rows) {
    const std::string hash(model::AttributeOf(row.attributes, of_graph::kHash));
    Gathered& site = gathered[{context.GroupOf(scope), row.name,
                               std::string(model::AttributeOf(row.attributes, of_graph::kSite)),
                               std::string(model::AttributeOf(row.attributes, of_graph::kFormat))}];
    site.hashes_by_scope[scope].insert(hash);
    SeenGraph& graph = site.by_hash[hash];
    if (row.measure == stats::kGraphCompile) {
      graph.compiled.Merge(row.aggregate);
      continue;
    }
    if (graph.seen.count == 0 || row.aggregate.first_seen_ns < graph.seen.first_seen_ns) {
      graph.attributes = row.attributes;
    }
    graph.seen.Merge(row.aggregate);
    coverage.AddCounted(row.aggregate.count);
  }

  std::vector<GraphSite> sites;
  for (auto& [key, parts] : gathered) {
    GraphSite& site = sites.emplace_back(GraphSite{std::get<0>(key), std::get<1>(key)});
    for (auto& [hash, graph] : parts.by_hash) {
      if (graph.seen.count > 0) site.graphs.push_back(std::move(graph));
    }
    std::ranges::stable_sort(site.graphs, {}, [](auto& graph) { return graph.seen.first_seen_ns; });
    for (const auto& [scope, hashes] : parts.hashes_by_scope) {
      site.most_in_one_rank = std::max(site.most_in_one_rank, hashes.size());
    }
  }
  std::ranges::stable_sort(sites, std::greater(), [](auto& site) { return site.graphs.size(); });
  return sites;
}

absl::StatusOr<std::string> ReadGraphPart(const Context& context, const SeenGraph& graph,
                                          std::string_view part) {
  absl::StatusOr<model::Definition> definition = context.snapshot().Definition(graph.Get(part));
  if (absl::IsNotFound(definition.status())) {
    return absl::NotFoundError("the text of this graph stays on the host that recorded it");
  }
  if (!definition.ok()) return definition.status();
  return std::move(definition->content);
}

absl::StatusOr<stats::Graph> ReadGraph(const Context& context, const SeenGraph& graph) {
  RINGSIDE_ASSIGN_OR_RETURN(const std::string text, ReadGraphPart(context, graph, of_graph::kText));
  return stats::ParseGraph(text);
}

// Empty where there is none, or it was not forwarded.
v1::GraphContext ReadGraphContext(const Context& context, const SeenGraph& graph) {
  v1::GraphContext message;
  const auto content = ReadGraphPart(context, graph, of_graph::kContext);
  if (content.ok() && !message.ParseFromString(*content)) message.Clear();
  return message;
}

// The first failed guard, without the line of source that PyTorch appends as a comment.
std::string ReasonText(const std::string& reason) {
  const std::string first = reason.substr(0, std::min(reason.find('\n'), reason.find("  # ")));
  return CutText(absl::StrJoin(absl::StrSplit(first, ' ', absl::SkipEmpty()), " "), 200);
}

std::string ChangeText(const stats::Graph& before, const stats::Graph& after,
                       const std::string& reason) {
  std::string change = GraphChange(before, after);
  if (change.empty()) {
    change = after.format == stats::graph_format::kBackend
                 ? "same text but other hashes: likely a shape, which backend text does not show"
                 : "same operators, shapes and wiring, but other hashes";
  }
  if (!reason.empty()) absl::StrAppend(&change, "; reason: ", ReasonText(reason));
  return change;
}

// Takes the graphs of one site in order. It holds sketches of the earlier ones, not the graphs.
class SiteHistory {
 public:
  SiteHistory(const Context& context, const GraphSite& site) : context_(context), site_(site) {}

  absl::Status Explain(size_t index, v1::Graph& message) {
    if (site_.graphs.size() == 1) return absl::OkStatus();
    RINGSIDE_ASSIGN_OR_RETURN(stats::Graph graph, ReadGraph(context_, site_.graphs[index]));
    GraphSketch sketch(graph);
    if (!earlier_.empty()) {
      const size_t nearest = Nearest(sketch);
      if (nearest != previous_index_) {
        RINGSIDE_ASSIGN_OR_RETURN(previous_, ReadGraph(context_, site_.graphs[nearest]));
      }
      message.set_compared_with(site_.graphs[nearest].Get(of_graph::kHash));
      message.set_change(ChangeText(previous_, graph, message.context().reason()));
    }
    previous_ = std::move(graph);
    previous_index_ = index;
    earlier_.emplace_back(index, std::move(sketch));
    if (earlier_.size() > kRecentGraphs + 1) {
      earlier_.erase(earlier_.begin() + (CountOf(earlier_[0]) > CountOf(earlier_[1]) ? 1 : 0));
    }
    return absl::OkStatus();
  }

 private:
  using Earlier = std::pair<size_t, GraphSketch>;

  uint64_t CountOf(const Earlier& earlier) const { return site_.graphs[earlier.first].seen.count; }

  // Of equally near graphs the most frequent, which users know as the usual one; then the latest.
  size_t Nearest(const GraphSketch& sketch) const {
    std::tuple<size_t, uint64_t, size_t> best(SIZE_MAX, 0, 0);
    for (const Earlier& earlier : earlier_) {
      best = std::min(best, {sketch.DistanceTo(earlier.second), ~CountOf(earlier), ~earlier.first});
    }
    return ~std::get<2>(best);
  }

  const Context& context_;
  const GraphSite& site_;
  std::vector<Earlier> earlier_;
  stats::Graph previous_;
  size_t previous_index_ = 0;
};

void FillGraph(const Context& context, const GraphSite& site, const SeenGraph& graph,
               v1::Graph& message) {
  message.set_hash(graph.Get(of_graph::kHash));
  message.set_name(site.name);
  message.set_count(graph.seen.count);
  if (uint64_t nodes = 0; absl::SimpleAtoi(graph.Get(of_graph::kNodes), &nodes)) {
    message.set_node_count(nodes);
  }
  message.set_site(graph.Get(of_graph::kSite));
  message.set_recompiling(site.most_in_one_rank >= kRecompilingGraphs);
  message.set_site_graphs(static_cast<uint32_t>(site.most_in_one_rank));
  message.set_format(graph.Get(of_graph::kFormat));
  message.set_device(graph.Get(of_graph::kDevice));
  *message.mutable_context() = ReadGraphContext(context, graph);
  if (graph.compiled.recorded.count > 0) message.set_compile_ns(graph.compiled.recorded.mean);
  SetTimestamp(graph.seen.first_seen_ns, *message.mutable_first_seen());
  SetTimestamp(graph.seen.last_seen_ns, *message.mutable_last_seen());
  context.SetGroup(site.group, 0, message);
}

absl::StatusOr<SeenGraph> FindGraph(const std::vector<GraphSite>& sites,
                                    const std::string& prefix) {
  const SeenGraph* found = nullptr;
  for (const GraphSite& site : sites) {
    for (const SeenGraph& graph : site.graphs) {
      if (!graph.Get(of_graph::kHash).starts_with(prefix)) continue;
      if (found != nullptr && found->Get(of_graph::kHash) != graph.Get(of_graph::kHash)) {
        return absl::InvalidArgumentError(absl::StrCat("the hashes of several graphs begin with '",
                                                       prefix, "': give more of it"));
      }
      found = &graph;
    }
  }
  if (found != nullptr) return *found;
  return absl::NotFoundError(absl::StrCat("no graph has the hash '", prefix, "'"));
}

absl::StatusOr<std::string> BackendText(const Context& context, const std::vector<GraphSite>& sites,
                                        const SeenGraph& graph) {
  if (!graph.Get(of_graph::kBackend).empty()) {
    return ReadGraphPart(context, graph, of_graph::kBackend);
  }
  if (graph.Get(of_graph::kFormat) == stats::graph_format::kBackend) {
    return ReadGraphPart(context, graph, of_graph::kText);
  }
  // The same graph may have been dumped in that form too.
  const std::string hashes = ReadGraphContext(context, graph).hashes();
  for (const GraphSite& site : sites) {
    for (const SeenGraph& other : site.graphs) {
      if (!hashes.empty() && other.Get(of_graph::kFormat) == stats::graph_format::kBackend &&
          ReadGraphContext(context, other).hashes() == hashes) {
        return ReadGraphPart(context, other, of_graph::kText);
      }
    }
  }
  return absl::NotFoundError(absl::StrCat(
      "this graph was recorded as ", graph.Get(of_graph::kFormat),
      ", without backend text; lazy tensors give it with LTC_SAVE_TENSORS_FMT=backend"));
}

}  // namespace

absl::Status ViewGraphs(const Context& context, const v1::GraphsRequest& /*request*/,
                        v1::GraphsResponse& response) {
  RINGSIDE_RETURN_IF_ERROR(context.RefuseOrder());
  if (context.interval_ns() > 0) {
    return absl::InvalidArgumentError("graphs make no time series: leave out the interval");
  }
  Coverage coverage;
  RINGSIDE_ASSIGN_OR_RETURN(const std::vector<GraphSite> sites, ReadSites(context, coverage));
  size_t total = 0;
  bool text_missing = false;
  for (const GraphSite& site : sites) {
    SiteHistory history(context, site);
    for (size_t i = 0; i < site.graphs.size() && total + i < context.limit(); ++i) {
      v1::Graph& message = *response.add_graphs();
      FillGraph(context, site, site.graphs[i], message);
      const absl::Status explained = history.Explain(i, message);
      text_missing |= absl::IsNotFound(explained);
      if (!absl::IsNotFound(explained)) RINGSIDE_RETURN_IF_ERROR(explained);
    }
    total += site.graphs.size();
  }
  if (text_missing) {
    coverage.AddReason("Changes are unknown for graphs whose text stays on another host.");
  }
  response.mutable_page()->set_total_rows(total);
  return coverage.Fill(context, {stats::kGraphKind}, *response.mutable_coverage());
}

absl::StatusOr<std::string> ViewGraphText(const Context& context,
                                          const v1::GraphTextRequest& request) {
  Coverage unused;
  RINGSIDE_ASSIGN_OR_RETURN(const std::vector<GraphSite> sites, ReadSites(context, unused));
  RINGSIDE_ASSIGN_OR_RETURN(const SeenGraph seen, FindGraph(sites, request.hash()));
  if (!request.compared_with().empty()) {
    RINGSIDE_ASSIGN_OR_RETURN(const SeenGraph other, FindGraph(sites, request.compared_with()));
    RINGSIDE_ASSIGN_OR_RETURN(const stats::Graph before, ReadGraph(context, other));
    RINGSIDE_ASSIGN_OR_RETURN(const stats::Graph after, ReadGraph(context, seen));
    const bool same = other.Get(of_graph::kHash) == seen.Get(of_graph::kHash);
    return absl::StrCat("--- ", other.Get(of_graph::kHash), "\n+++ ", seen.Get(of_graph::kHash),
                        "\n", same ? "the same graph" : ChangeText(before, after, ""), "\n",
                        GraphDifference(before, after));
  }
  if (request.form() == v1::GraphTextRequest::FORM_BACKEND)
    return BackendText(context, sites, seen);
  const bool as_dot = request.form() == v1::GraphTextRequest::FORM_DOT;
  if (!as_dot && seen.Get(of_graph::kFormat) != stats::graph_format::kDot) {
    return ReadGraphPart(context, seen, of_graph::kText);
  }
  RINGSIDE_ASSIGN_OR_RETURN(const stats::Graph graph, ReadGraph(context, seen));
  return as_dot ? GraphAsDot(graph) : GraphAsText(graph);
}

}  // namespace ringside::analysis
