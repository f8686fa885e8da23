/* Makes one record of each kind through the C API. With an argument, it makes none. */
#include <ringside/hooks.h>
#include <ringside/ringside.h>

static void RunDag(void) {
  const ringside_text info = ringside_str("info");
  ringside_dag* dag = ringside_dag_create(ringside_str("c.dag"));
  const int first = ringside_dag_add_op(dag, ringside_str("A"), ringside_str("E"), &info, 1);
  const int second = ringside_dag_add_op(dag, ringside_str("B"), ringside_str(NULL), NULL, 0);
  ringside_dag_add_edge(dag, first, second);
  for (int index = 0; index < 2; ++index) {
    ringside_dag_run* run = ringside_dag_run_begin(dag);
    ringside_dag_op_start(run, first);
    ringside_dag_op_end(run, first);
    ringside_dag_op_record(run, second, 1000, 3000);
    ringside_dag_run_end(run);
  }
  ringside_dag_destroy(dag);
}

int main(int argc, char** argv) {
  (void)argv;
  if (argc > 1) return 0;
  RINGSIDE_USAGE_ONCE("c.use");
  RINGSIDE_SPAN("c.span");
  ringside_span span;
  ringside_span_begin(&span, ringside_str("c.explicit"));
  RINGSIDE_VALUE("c.value", 7);
  ringside_span_end(&span);
  ringside_span_end(&span);
  RunDag();
  ringside_step();
  return 0;
}
