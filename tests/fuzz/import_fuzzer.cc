// No file may crash the importer, nor any graph in it the parsers or the comparison.
#include <array>
#include <cstdint>
#include <cstdlib>
#include <span>
#include <string>
#include <string_view>

#include "daemon/analysis/graph_difference.h"
#include "daemon/analysis/graph_printing.h"
#include "daemon/import/file_import.h"

namespace {

using Bytes = std::span<const uint8_t>;

// Random bytes are seldom more than a syntax error, so each byte picks a word.
template <size_t Count>
std::string_view Pick(const std::array<std::string_view, Count>& words, uint8_t byte) {
  return words[byte % Count];
}

std::string TraceOf(Bytes bytes) {
  constexpr auto kPhases =
      std::to_array<std::string_view>({"X", "X", "B", "E", "b", "e", "C", "M"});
  constexpr auto kNames = std::to_array<std::string_view>(
      {"a", "b", "", "ProfilerStep#1", "Optimizer.step#", "thread_name", "process_name"});
  constexpr auto kCategories =
      std::to_array<std::string_view>({"cpu_op", "", "kernel", "gpu_memcpy", "cuda_runtime",
                                       "user_annotation", "ringside.step", "ringside.launch"});
  constexpr auto kNumbers = std::to_array<std::string_view>(
      {"0", "1", "2", "3", "4", "7", "0.001", "-1", "5e6", "1700000000000000"});
  constexpr size_t kEventBytes = 7;
  std::string trace = "[";
  for (; bytes.size() >= kEventBytes; bytes = bytes.subspan(kEventBytes)) {
    const auto add = [&](std::string_view key, std::string_view value) { (trace += key) += value; };
    add(R"({"ph":")", Pick(kPhases, bytes[0]));
    add(R"(","name":")", Pick(kNames, bytes[1]));
    add(R"(","cat":")", Pick(kCategories, bytes[2]));
    add(R"(","ts":)", Pick(kNumbers, bytes[3]));
    add(R"(,"dur":)", Pick(kNumbers, bytes[4]));
    add(R"(,"pid":)", Pick(kNumbers, bytes[5] % 2));
    add(R"(,"tid":)", Pick(kNumbers, bytes[5] / 128));
    add(R"(,"args":{"stream":1,"detached":)", Pick(kNumbers, bytes[6] / 200));
    add(R"(,"correlation":)", Pick(kNumbers, bytes[6]));
    trace += "}},";
  }
  return trace;
}

ringside::stats::Graph GraphOf(uint8_t format, Bytes bytes) {
  constexpr auto kOpenings =
      std::to_array<std::string_view>({"IR {\n", "digraph G {\n", "graph(", "def f(", ""});
  constexpr auto kWords = std::to_array<std::string_view>(
      {"\n",  "\n%0 = ", "\n%1 = ",    "\nx = ",  "%0",   "%1.1", "x", "y",     "f(", "(",
       ")",   "[",       "]",          ", ",      "k=1",  "=",    " ", ":",     "\"", "\\",
       "\\n", " -> ",    " [label=\"", "return ", "def ", "#",    ";", "ROOT ", ".",  "2"});
  std::string text(Pick(kOpenings, format));
  for (const uint8_t byte : bytes) text += Pick(kWords, byte);
  return ringside::stats::ParseGraph(text);
}

void Import(std::string_view file) {
  ringside::importer::FileImport import;
  if (import.Write(file).ok()) import.Finish({.now_ns = 1'800'000'000'000'000'000}).IgnoreError();
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  if (size == 0) return 0;
  const Bytes rest(data + 1, size - 1);
  Import({reinterpret_cast<const char*>(data), size});
  Import(TraceOf(rest));

  const auto before = GraphOf(data[0], rest.first(rest.size() / 2));
  const auto after = GraphOf(data[0], rest.subspan(rest.size() / 2));
  ringside::analysis::GraphAsDot(after);
  const bool changed = !ringside::analysis::GraphChange(before, after).empty();
  if (changed == ringside::analysis::GraphDifference(before, after).empty()) std::abort();
  if (!ringside::analysis::GraphChange(after, after).empty()) std::abort();
  return 0;
}
