// A graph of layers, of which each runs on a pool as soon as its inputs are ready.
#pragma once

#include <memory>
#include <ringside/ringside.hpp>
#include <string>
#include <vector>

#include "client/examples/engine/layers.h"
#include "client/examples/engine/thread_pool.h"

namespace engine {

class Net {
 public:
  explicit Net(const std::string& name) : dag_(name) {}

  // A layer with no inputs reads the image. The last one that is added gives the result.
  int Add(const std::string& block, Layer layer, const std::vector<int>& inputs);

  Tensor Run(const Tensor& image, ThreadPool& pool) const;

 private:
  struct Node {
    Layer layer;
    std::vector<int> inputs;
    std::vector<int> consumers;
  };
  struct Pass;

  void Schedule(const std::shared_ptr<Pass>& pass, int id) const;

  ringside::Dag dag_;
  std::vector<Node> nodes_;
};

}  // namespace engine
