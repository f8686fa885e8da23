// named NAME OPERATORS SPAN_NS: records one of every kind under NAME, for the tests of views. The
// DAG is a chain with a long edge from each early operator to a late one, like a backward pass.

#include <cstdint>
#include <ringside/ringside.hpp>
#include <string>

int main(int /*argc*/, char** argv) {
  const std::string name = argv[1];
  const int operators = std::stoi(argv[2]);
  const int64_t span_ns = std::stoll(argv[3]);

  ringside::Dag dag(name);
  for (int op = 0; op < operators; ++op) {
    dag.AddOp(name, {.extra_info = {name}});
    if (op > 0) dag.AddEdge(op - 1, op);
    if (op > operators / 2) dag.AddEdge(operators - 1 - op, op);
  }
  ringside::LogUsage(name, {{name, name}});
  ringside::RecordGraph(name, name);
  for (int repeat = 0; repeat < 40; ++repeat) {
    ringside::RecordSpan(name, 1'000, 1'000 + span_ns + repeat);
    ringside::RecordSpan("steady", 1'000, 501'000 + repeat);
    RINGSIDE_VALUE("repeat", repeat);
    ringside::DagRun run(dag);
    for (int op = 0; op < operators; ++op) {
      run.Record(op, 1'000, op == operators * 3 / 4 ? 9'000 : 2'000);
    }
  }
}
