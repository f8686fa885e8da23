// Records what its standard input says, one command a line, so that a test knows every answer.

#include <ringside/hooks.h>

#include <ctime>
#include <functional>
#include <iostream>
#include <map>
#include <optional>
#include <ringside/ringside.hpp>
#include <sstream>
#include <string>
#include <thread>
#include <vector>

namespace {

using Words = std::vector<std::string>;

int64_t NowNs() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (now.tv_sec * 1'000'000'000) + now.tv_nsec;
}

void RecordLasting(const std::string& name, int64_t duration_ns) {
  const int64_t end_ns = NowNs();
  ringside::RecordSpan(name, end_ns - duration_ns, end_ns);
}

// Each begins where the one before ended, so they run ahead of the clock.
void RecordAhead(const std::string& name, int64_t duration_ns) {
  static int64_t end_ns = NowNs();
  end_ns += duration_ns;
  ringside::RecordSpan(name, end_ns - duration_ns, end_ns);
}

// threads THREADS SPANS
void RecordOnThreads(const Words& words) {
  std::vector<std::jthread> threads(std::stoi(words[1]));
  for (std::jthread& thread : threads) {
    thread = std::jthread([count = std::stoi(words[2])] {
      for (int done = 0; done < count; ++done) {
        RINGSIDE_USAGE_ONCE("threads.work");
        RINGSIDE_SPAN("outer");
        RINGSIDE_SPAN("inner");
      }
    });
  }
}

// A word for each operator: its duration, "-" to leave it out, "open" to start it only, or "async"
// for an end at once and an async end 20 ms later.
void RunDag(const ringside::Dag& dag, const Words& words) {
  ringside::DagRun run(dag);
  const int64_t start_ns = NowNs();
  for (size_t word = 1; word < words.size(); ++word) {
    const int op = static_cast<int>(word) - 1;
    if (words[word] == "open") {
      run.Start(op);
    } else if (words[word] == "async") {
      run.Start(op);
      run.End(op);
      std::jthread([&] {
        std::this_thread::sleep_for(std::chrono::milliseconds(20));
        run.AsyncEnd(op);
      }).join();
    } else if (words[word] != "-") {
      run.Record(op, start_ns, start_ns + std::stoll(words[word]));
    }
  }
}

void SetFact(std::string_view key, std::string_view value) {
  ringside_set_fact({key.data(), key.size()}, {value.data(), value.size()});
}

}  // namespace

int main() {
  std::optional<ringside::Dag> dag;
  std::vector<ringside::Span> open_spans;
  const auto current_dag = [&]() -> ringside::Dag& { return dag ? *dag : dag.emplace("unnamed"); };
  const std::map<std::string, std::function<void(const Words&)>> commands = {
      {"span", [](const Words& words) { RecordLasting(words[1], std::stoll(words[2])); }},
      {"later", [](const Words& words) { RecordAhead(words[1], std::stoll(words[2])); }},
      {"threads", RecordOnThreads},
      {"begin", [&](const Words& words) { open_spans.emplace_back(words[1]); }},
      {"end", [&](const Words&) { open_spans.pop_back(); }},
      {"value", [](const Words& words) { ringside::Value(words[1], std::stod(words[2])); }},
      {"use", [](const Words& words) { ringside::LogUsage(words[1]); }},
      {"variant", [](const Words& words) { ringside::LogUsage(words[1], {{words[2], words[3]}}); }},
      {"step", [](const Words&) { ringside::Step(); }},
      {"fact", [](const Words& words) { SetFact(words[1], words[2]); }},
      {"graph", [](const Words& words) { ringside::RecordGraph(words[1], words[2]); }},
      {"dag", [&](const Words& words) { dag.emplace(words[1]); }},
      {"op",
       [&](const Words& words) {
         current_dag().AddOp(words[1], {words[2], Words(words.begin() + 3, words.end())});
       }},
      {"edge",
       [&](const Words& words) {
         current_dag().AddEdge(std::stoi(words[1]), std::stoi(words[2]));
       }},
      {"run", [&](const Words& words) { RunDag(current_dag(), words); }},
      {"echo", [](const Words&) { std::cout << "done\n"
                                            << std::flush; }}};

  for (std::string line; std::getline(std::cin, line);) {
    Words words;
    std::istringstream stream(line + '\t');
    for (std::string word; std::getline(stream, word, '\t');) words.push_back(word);
    commands.at(words[0])(words);
  }
}
