#include "client/torch/lazy_graphs.h"

#include <ringside/ringside.hpp>
#include <string>

namespace ringside::torch {
namespace {

// The text between the two marks, or nothing if one is missing.
std::string_view Between(std::string_view text, std::string_view open, std::string_view close) {
  const size_t start = text.find(open);
  if (start == std::string_view::npos) return {};
  text.remove_prefix(start + open.size());
  const size_t end = text.find(close);
  return end == std::string_view::npos ? std::string_view() : text.substr(0, end);
}

std::string Unindent(std::string_view lines) {
  std::string plain;
  for (const char letter : lines) {
    if (letter != ' ' || (!plain.empty() && plain.back() != '\n')) plain += letter;
  }
  return plain;
}

}  // namespace

void RecordLazyGraphs(std::string_view dump) {
  constexpr std::string_view kBegin = "## BEGIN_GRAPH\n";
  constexpr std::string_view kEnd = "\n## END_GRAPH";
  for (size_t end = 0; (end = dump.find(kEnd)) != std::string_view::npos;) {
    const std::string_view entry = dump.substr(0, end + kEnd.size());
    dump.remove_prefix(entry.size());
    const std::string_view header = entry.substr(0, entry.find(kBegin));
    const std::string_view graph = Between(entry, kBegin, kEnd);
    const std::string frames = Unindent(Between(header, "Python Stacktrace:\n", "\n\n"));
    const std::string_view device = Between(graph, "device=", ",");
    const std::initializer_list<Metadata> details = {
        {"device", device.substr(0, device.find('\n'))},
        {"frames", frames},
        {"hashes", Between(header, "Hashes: (", ")")}};
    ringside_record_graph(RINGSIDE_TEXT(Between(header, "[", "]")), RINGSIDE_TEXT(graph),
                          details.begin(), details.size());
  }
}

}  // namespace ringside::torch
