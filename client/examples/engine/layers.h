// The arithmetic of a small convolutional network.
#pragma once

#include <cstddef>
#include <functional>
#include <random>
#include <string>
#include <vector>

namespace engine {

// Channels of square images.
struct Tensor {
  Tensor() = default;
  Tensor(size_t channel_count, size_t side_length);

  float* Row(size_t channel, size_t y) { return &values[(channel * side + y) * side]; }
  const float* Row(size_t channel, size_t y) const { return &values[(channel * side + y) * side]; }

  size_t channels = 0;
  size_t side = 0;
  std::vector<float> values;
};

using Inputs = std::vector<const Tensor*>;

struct Layer {
  std::string type;
  std::string algorithm;
  std::function<Tensor(const Inputs&)> compute;
};

// Square kernels of an odd side, padded to keep the image's size.
Layer Conv(size_t in_channels, size_t out_channels, size_t kernel_side, std::mt19937& random);
Layer Relu();
// Halves the side.
Layer MaxPool();
Layer Add();
Layer Concat();
Layer GlobalAveragePool();
Layer Softmax();

}  // namespace engine
