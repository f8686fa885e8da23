// Records what its arguments say, with explicit times, so that tests know every total:
//
//   spans NAME COUNT NS   names PREFIX COUNT   use NAME VALUE   steps COUNT   dag RUNS
//   graph BYTES           stream NAME          hang NAME
//
// `stream` records spans of 1 us until stdin closes, and prints how many. `hang` waits in a span.
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <iostream>
#include <ringside/ringside.hpp>
#include <string>
#include <vector>

namespace {

constexpr int64_t kStartNs = 1'000'000;

void Spans(std::string name, int64_t count, int64_t duration_ns) {
  // An argument cannot hold a NUL.
  std::ranges::replace(name, '\1', '\0');
  for (int64_t i = 0; i < count; ++i) ringside::RecordSpan(name, kStartNs, kStartNs + duration_ns);
}

void Names(const std::string& prefix, int64_t count) {
  for (int64_t i = 0; i < count; ++i) Spans(prefix + std::to_string(i), 1, 1000 + i);
}

void DagRuns(int64_t runs) {
  ringside::Dag net("net");
  const int conv = net.AddOp("Conv");
  const int relu = net.AddOp("Relu");
  net.AddEdge(conv, relu);
  for (int64_t i = 0; i <= runs; ++i) {
    ringside::DagRun run(net);
    run.Record(conv, kStartNs, kStartNs + 3000);
    run.Record(relu, kStartNs + 3000, kStartNs + 4000);
  }
}

void Graph(size_t bytes) {
  ringside::RecordGraph("forward",
                        "IR {\n  %0 = f32[] prim::Constant(), value=secret" +
                            std::string(bytes, '7') + ", ROOT=0\n}\n",
                        {.frames = {"forward (model.py:1)"}});
}

void Stream(const std::string& name) {
  int64_t count = 0;
  for (pollfd input{STDIN_FILENO, POLLIN, 0}; poll(&input, 1, 1) == 0; ++count)
    Spans(name, 1, 1000);
  std::cout << count << '\n';
}

}  // namespace

int main(int argc, char** argv) {
  const std::vector<std::string> words(argv + 1, argv + argc);
  for (size_t next = 0; next < words.size();) {
    const std::string& verb = words[next++];
    const std::string& first = words.at(next++);
    if (verb == "spans") {
      Spans(first, std::stoll(words.at(next)), std::stoll(words.at(next + 1)));
      next += 2;
    } else if (verb == "names") {
      Names(first, std::stoll(words.at(next++)));
    } else if (verb == "use") {
      ringside::LogUsage(first, {{"path", words.at(next++)}});
    } else if (verb == "steps") {
      for (int64_t steps = std::stoll(first); steps > 0; --steps) ringside::Step();
    } else if (verb == "dag") {
      DagRuns(std::stoll(first));
    } else if (verb == "graph") {
      Graph(std::stoull(first));
    } else if (verb == "stream") {
      Stream(first);
    } else if (verb == "hang") {
      const ringside::Span span(first);
      pause();
    } else {
      return 2;
    }
  }
}
