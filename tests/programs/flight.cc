// Does what each line of standard input says, and then prints "done".
#include <pthread.h>
#include <ringside/hooks.h>
#include <unistd.h>

#include <chrono>
#include <cstdint>
#include <deque>
#include <fstream>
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

using Arguments = std::vector<std::string>;

int64_t Now() { return std::chrono::steady_clock::now().time_since_epoch().count(); }

void Spin(int64_t duration_ns) {
  for (const int64_t end_ns = Now() + duration_ns; Now() < end_ns;) {
  }
}

ringside_id Intern(ringside_kind kind, ringside_origin origin, const std::string& name) {
  return ringside_intern(kind, origin, {name.data(), name.size()}, nullptr, 0);
}

void Launch(uint64_t correlation, uint32_t stream) {
  const auto now = static_cast<uint64_t>(Now());
  const ringside_gpu_event event = {
      .start = now + 100,
      .end = now + 1100,
      .launch_time = now,
      .launch_tid = static_cast<uint32_t>(gettid()),
      .name = Intern(RINGSIDE_KIND_KERNEL, RINGSIDE_ORIGIN_CUDA, "axpy"),
      .correlation_id = correlation,
      .stream = stream,
      .grid = {8, 1, 1},
      .block = {128, 1, 1}};
  ringside_record_gpu(&event, 1, RINGSIDE_IN_NS);
}

// Steps with every kind of event that a timeline shows.
void Train(const Arguments& arguments) {
  const int steps = std::stoi(arguments[0]);
  std::thread loader([steps] {
    pthread_setname_np(pthread_self(), "loader");
    for (int i = 0; i < steps; ++i) {
      RINGSIDE_SPAN("load");
      RINGSIDE_VALUE("queue.depth", i + 0.25);
    }
  });
  ringside::Dag net("net");
  const int left = net.AddOp("Conv", {.engine = "CUDNN"});
  const int right = net.AddOp("Relu");
  for (int i = 0; i < steps; ++i) {
    {
      RINGSIDE_SPAN("forward");
      RINGSIDE_SPAN("forward");
      RINGSIDE_SPAN("say \"hi\"\\\n\x1b[31m\xff");
      Spin(20'000);
      Launch(i + 1, 7 + i % 2);
      Spin(20'000);
    }
    const int64_t now = Now();
    ringside::RecordSpan("request", now - 3000, now - 1000);
    ringside::RecordSpan("request", now - 2000, now);
    {
      ringside::DagRun run(net);
      run.Record(left, now, now + 500);
      run.Record(right, now + 100, now + 700);
    }
    ringside::Step();
  }
  loader.join();
}

// COUNT times "batch", of which one in the middle waits in "fetch" for MILLISECONDS.
void Spike(const Arguments& arguments) {
  const int count = std::stoi(arguments[0]);
  for (int i = 0; i < count; ++i) {
    RINGSIDE_SPAN("batch");
    {
      RINGSIDE_SPAN("read");
      RINGSIDE_SPAN("fetch");
      if (i == count / 2) usleep(1000 * std::stoi(arguments[1]));
    }
    RINGSIDE_SPAN("decode");
  }
}

// NAME, FILE, HASHES, REASON and FRAMES...
void RecordGraph(const Arguments& arguments) {
  std::ostringstream file;
  file << std::ifstream(arguments[1]).rdbuf();
  const std::string text = file.str();
  if (arguments[3].empty()) {
    ringside::RecordGraph(
        arguments[0], text,
        {.hashes = {arguments[2]}, .frames = {arguments.begin() + 4, arguments.end()}});
    return;
  }
  const auto of = [](std::string_view view) { return ringside_text{view.data(), view.size()}; };
  const std::vector<ringside_pair> details = {{of("compile_ns"), of("5000")},
                                              {of("frames"), of(arguments[4])},
                                              {of("hashes"), of(arguments[2])},
                                              {of("reason"), of(arguments[3])}};
  ringside_record_graph(of(arguments[0]), of(text), details.data(), details.size());
}

// As a hook does: only while the sampler and the pause allow it.
void RecordOperator(const Arguments& arguments) {
  ringside_poll();
  if (ringside_recording(RINGSIDE_ORIGIN_OPERATOR) == 0) return;
  ringside_span span;
  ringside_span_begin_id(&span, Intern(RINGSIDE_KIND_SPAN, RINGSIDE_ORIGIN_OPERATOR, arguments[0]));
  ringside_span_end(&span);
}

}  // namespace

int main() {
  std::deque<ringside::Span> open;
  std::optional<ringside::Capture> capture;
  const std::map<std::string, std::function<void(const Arguments&)>> commands = {
      {"train", Train},
      {"spike", Spike},
      {"graph", RecordGraph},
      {"operator", RecordOperator},
      {"spans",
       [](const Arguments& arguments) {
         for (int left = std::stoi(arguments[1]); left > 0; --left) ringside::Span{arguments[0]};
       }},
      {"open", [&](const Arguments& arguments) { open.emplace_back(arguments[0]); }},
      {"step", [](const Arguments&) { ringside::Step(); }},
      {"charge", [](const Arguments& arguments) { ringside_charge(std::stoull(arguments[0])); }},
      {"pause", [](const Arguments&) { ringside::Pause(); }},
      {"resume", [](const Arguments&) { ringside::Resume(); }},
      {"capture", [&](const Arguments&) { capture.emplace(); }},
      {"release", [&](const Arguments&) { capture.reset(); }},
  };
  for (std::string line; std::getline(std::cin, line);) {
    Arguments words;
    std::istringstream fields(line);
    for (std::string word; std::getline(fields, word, '\t');) words.push_back(word);
    commands.at(words[0])({words.begin() + 1, words.end()});
    std::cout << "done\n" << std::flush;
  }
}
