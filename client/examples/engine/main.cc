// Classifies generated images with a small branching network, on a pool of threads.
//
//   ringside run -- ringside-example-engine [IMAGES [THREADS]]
#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdio>
#include <ringside/ringside.hpp>
#include <string_view>

#include "client/examples/engine/net.h"

namespace engine {
namespace {

constexpr size_t kImageSide = 32;
constexpr size_t kClasses = 10;

Net BuildNet(std::mt19937& random) {
  RINGSIDE_SPAN("net.build");
  Net net("classifier");
  int stem = net.Add("stem", Conv(3, 16, 3, random), {});
  stem = net.Add("stem", Relu(), {stem});
  stem = net.Add("stem", MaxPool(), {stem});

  // Three branches of unequal cost, so that one of them holds up the rest.
  const int narrow = net.Add("narrow", Conv(16, 8, 1, random), {stem});
  int deep = net.Add("deep", Conv(16, 16, 3, random), {stem});
  deep = net.Add("deep", Relu(), {deep});
  deep = net.Add("deep", Conv(16, 16, 3, random), {deep});
  deep = net.Add("deep", Add(), {deep, stem});
  const int wide = net.Add("wide", Conv(16, 8, 5, random), {stem});

  int head = net.Add("head", Concat(), {narrow, deep, wide});
  head = net.Add("head", Relu(), {head});
  head = net.Add("head", GlobalAveragePool(), {head});
  head = net.Add("head", Conv(32, kClasses, 1, random), {head});
  net.Add("head", Softmax(), {head});
  return net;
}

// Stripes of a random slope and brightness in each colour.
Tensor MakeImage(std::mt19937& random) {
  RINGSIDE_SPAN("image.make");
  std::uniform_real_distribution<float> uniform(-1, 1);
  Tensor image(3, kImageSide);
  for (size_t channel = 0; channel < image.channels; ++channel) {
    const float across = uniform(random);
    const float down = uniform(random);
    const float brightness = uniform(random);
    for (size_t y = 0; y < image.side; ++y) {
      for (size_t x = 0; x < image.side; ++x) {
        image.Row(channel, y)[x] =
            brightness + std::sin(across * static_cast<float>(x) + down * static_cast<float>(y));
      }
    }
  }
  return image;
}

// 0 for anything but a positive number.
int ParseCount(std::string_view text) {
  int count = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), count);
  return error == std::errc() && end == text.end() ? std::max(count, 0) : 0;
}

void Classify(int images, int threads) {
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): every run does the same work.
  const Net net = BuildNet(random);
  ThreadPool pool(threads);
  double confidence_sum = 0;
  for (int index = 0; index < images; ++index) {
    const float confidence = std::ranges::max(net.Run(MakeImage(random), pool).values);
    RINGSIDE_VALUE("confidence", confidence);
    confidence_sum += confidence;
    ringside::Step();
  }
  std::printf("classified %d images on %d threads, with a mean confidence of %.3f\n", images,
              threads, confidence_sum / images);
}

}  // namespace
}  // namespace engine

int main(int argc, char** argv) {
  const int images = argc > 1 ? engine::ParseCount(argv[1]) : 500;
  const int threads = argc > 2 ? engine::ParseCount(argv[2]) : 3;
  if (argc > 3 || images == 0 || threads == 0) {
    std::fputs("usage: ringside-example-engine [IMAGES [THREADS]]\n", stderr);
    return 2;
  }
  engine::Classify(images, threads);
  return 0;
}
