#include "client/examples/engine/net.h"

#include <atomic>
#include <latch>

namespace engine {

// One image on its way through the net.
struct Net::Pass {
  Pass(const Tensor& input, ThreadPool& workers, ringside::DagRun& dag_run, size_t node_count)
      : image(&input),
        pool(&workers),
        run(&dag_run),
        outputs(node_count),
        inputs_done(node_count),
        unfinished(static_cast<ptrdiff_t>(node_count)) {}

  const Tensor* image;
  ThreadPool* pool;
  ringside::DagRun* run;
  std::vector<Tensor> outputs;
  std::vector<std::atomic<size_t>> inputs_done;
  std::latch unfinished;
};

int Net::Add(const std::string& block, Layer layer, const std::vector<int>& inputs) {
  const int id = dag_.AddOp(layer.type, {.engine = layer.algorithm, .extra_info = {block}});
  for (const int input : inputs) {
    dag_.AddEdge(input, id);
    nodes_[input].consumers.push_back(id);
  }
  nodes_.push_back({std::move(layer), inputs, {}});
  return id;
}

void Net::Schedule(const std::shared_ptr<Pass>& pass, int id) const {
  pass->pool->Submit([this, pass, id] {
    const Node& node = nodes_[id];
    Inputs inputs;
    for (const int input : node.inputs) inputs.push_back(&pass->outputs[input]);
    if (inputs.empty()) inputs.push_back(pass->image);

    pass->run->Start(id);
    pass->outputs[id] = node.layer.compute(inputs);
    pass->run->End(id);

    for (const int next : node.consumers) {
      if (++pass->inputs_done[next] == nodes_[next].inputs.size()) Schedule(pass, next);
    }
    pass->unfinished.count_down();
  });
}

Tensor Net::Run(const Tensor& image, ThreadPool& pool) const {
  RINGSIDE_SPAN("net.run");
  ringside::DagRun run(dag_);
  const auto pass = std::make_shared<Pass>(image, pool, run, nodes_.size());
  for (size_t id = 0; id < nodes_.size(); ++id) {
    if (nodes_[id].inputs.empty()) Schedule(pass, static_cast<int>(id));
  }
  pass->unfinished.wait();
  return pass->outputs.back();
}

}  // namespace engine
