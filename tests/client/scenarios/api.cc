// The API, used as intended and carelessly. See tests/e2e/test_client_api.py.
#include <pthread.h>

#include <cmath>
#include <deque>
#include <map>
#include <optional>

#include "tests/client/scenarios/scenario.h"

namespace ringside::scenarios {
namespace {

SCENARIO(Tick) { Ticks(number); }

SCENARIO(Nesting) {
  const int64_t start_ns = NowNs();
  for (int index = 0; index < 20; ++index) {
    RINGSIDE_SPAN("outer");
    BurnMicroseconds(200);
    // A name that changes from call to call must not stick to its site.
    RINGSIDE_SPAN(index % 2 == 0 ? "even" : "odd");
    const Span inner(std::string("inner"));
    BurnMicroseconds(300);
  }
  HandOver(NowNs() - start_ns);
}

SCENARIO(OutOfOrder) {
  pthread_setname_np(pthread_self(), "opener");
  std::optional<Span> outliving;
  {
    RINGSIDE_SPAN("parent");
    Span moved("moved");
    OnThreads(1, [&](int /*index*/) { const Span taken = std::move(moved); });
    outliving.emplace("outliving");
    RINGSIDE_SPAN("child");
    BurnMicroseconds(500);
  }
  // Far more than there are frames, each ending while newer ones are open.
  std::deque<Span> pipeline;
  for (int index = 0; index < 2000; ++index) {
    pipeline.emplace_back("pipelined");
    if (pipeline.size() > 2) pipeline.pop_front();
  }
  HandOver();
  pipeline.clear();
  outliving.reset();
  HandOver();
}

SCENARIO(HandOffs) {
  std::vector<std::atomic<Span*>> boxes(300);
  OnThreads(4, [&](int thread) {
    for (int index = 0; index < 5000; ++index) {
      RINGSIDE_SPAN("hand");
      delete boxes[(index * 7 + thread) % boxes.size()].exchange(new Span("passed"));
    }
  });
  for (Span* span : boxes) delete span;
  HandOver();
}

void Recurse(int depth) {
  RINGSIDE_SPAN("level");
  if (depth > 1) Recurse(depth - 1);
}

SCENARIO(Deep) {
  RINGSIDE_SPAN("root");
  Recurse(10'000);
}

SCENARIO(Explicit) {
  RINGSIDE_SPAN("around");
  const int64_t now_ns = NowNs();
  RecordSpan("timed", now_ns - 1'000'003, now_ns);
  RecordSpan("timed", now_ns - 3'000'001, now_ns, 1);
  RecordSpan("backwards", now_ns, now_ns - 1);
  RecordSpan("endless", INT64_MIN, INT64_MAX);
}

SCENARIO(Values) {
  for (int index = 1; index <= 100; ++index) RINGSIDE_VALUE("depth", index);
  for (const double value : {1e17, 1.0, 1.0, 1.0, -1e17}) Value(std::string("uneven"), value);
  Value("depth", NAN);
  Value("depth", INFINITY);
}

SCENARIO(Uses) {
  OnThreads(8, [](int /*index*/) {
    for (int index = 0; index < 10; ++index) {
      RINGSIDE_USAGE_ONCE("once");
      LogUsage("save", {{"format", "zip"}, {"level", "1"}});
      LogUsage("save", std::map<std::string, std::string>{{"level", "1"}, {"format", "zip"}});
    }
  });
  for (int index = 0; index < 1000; ++index) LogUsage("load", {{"file", std::to_string(index)}});
}

SCENARIO(Steps) {
  if (number > 0) SetRank(number);
  for (int index = 0; index < 5; ++index) {
    BurnMicroseconds(1000);
    Step();
  }
}

SCENARIO(Names) {
  for (const char* ending : {"a", "b"}) const Span span(std::string(5000, 'x') + ending);
  std::string euros;
  for (int index = 0; index < 2000; ++index) euros += "€";
  const Span cut(euros);
  const Span longest(std::string(4096, 'y'));
  const Span odd(std::string_view("\"\\\n\0\xff", 5));
  const Span empty(std::string_view{});
  std::string freed = "a name whose buffer is freed";
  const Span span(freed);
  freed.assign(freed.size(), '?');
}

void RunChain(const Dag& dag, int ops, const std::function<void()>& midway = [] {}) {
  DagRun run(dag);
  for (int op = 0; op < ops; ++op) {
    run.Start(op);
    midway();
    run.End(op);
  }
}

SCENARIO(Pauses) {
  Dag dag("net");
  dag.AddOp("Op");
  RunChain(dag, 1);
  {
    RINGSIDE_SPAN("begun_before");
    RunChain(dag, 1, Pause);
    RINGSIDE_SPAN("begun_paused");
    RINGSIDE_VALUE("paused", 1);
    RINGSIDE_USAGE_ONCE("paused");
    RecordSpan("timed_paused", 0, 1);
    Pause();
    RunChain(dag, 1, Resume);
    RINGSIDE_SPAN("begun_after");
  }
  Resume();
  HandOver();
}

SCENARIO(DagRules) {
  Dag dag("rules");
  const int launch = dag.AddOp("Launch", {.engine = "GPU", .extra_info = {"block1", "x"}});
  const int timed = dag.AddOp("Timed");
  dag.AddEdge(launch, timed);
  RunChain(dag, 2);
  {
    DagRun first(dag);
    DagRun overlapping(dag);
    for (DagRun* run : {&first, &overlapping}) {
      run->Start(launch);
      run->End(launch);
      BurnMicroseconds(2000);
      OnThreads(2, [&](int op) { op == launch ? run->AsyncEnd(op) : run->Record(op, 500, 1500); });
    }
  }
  RunChain(dag, 1);
  DagRun(dag).End(launch);

  Dag bad("bad");
  bad.AddOp("Op");
  bad.AddEdge(0, 7);
  bad.AddEdge(-1, 0);
  RunChain(bad, 1);
  RunChain(bad, 3);

  // Each object warms up for itself, and its run may outlive it.
  for (int index = 0; index < 3; ++index) {
    std::optional<Dag> cold("cold");
    cold->AddOp("Op");
    const DagRun run(*cold);
    cold.reset();
  }
}

SCENARIO(LargeDag) {
  Dag dag("large");
  for (int op = 0; op < number; ++op) {
    dag.AddOp("Op");
    if (op > 0) dag.AddEdge(op - 1, op);
  }
  for (int run = 0; run < 3; ++run) RunChain(dag, number);
}

SCENARIO(Graphs) {
  const std::string padding(1 << 20, ' ');
  const auto graph = [&](const char* shape) {
    return std::string("IR {\n  %0 = [Float[") + shape + "]] aten::ones(), ROOT=0\n}\n" + padding;
  };
  const std::string small = graph("4");
  // Together these would pass the limit on a process's graphs, were each sent.
  for (int index = 0; index < 300; ++index) RecordGraph("forward", small);
  RecordGraph("forward", graph("8"), {.hashes = {"ab", "cd"}, .frames = {"step (/app/a.py:3)"}});
  RecordGraph("huge", std::string((64 << 20) + 1, ' '));
}

}  // namespace
}  // namespace ringside::scenarios
