// ticker COUNT [NAME | wait]: records COUNT spans, values and steps, and one use, all under one
// name. With `wait`, it says "recorded", waits for the end of its input, and records as much again.

#include <cstdio>
#include <ringside/ringside.hpp>
#include <string>

namespace {

void Tick(int count, const std::string& name) {
  for (int i = 0; i < count; ++i) {
    {
      const ringside::Span span(name);
    }
    RINGSIDE_VALUE("tick.number", i);
    ringside::Step();
  }
  ringside::LogUsage(name, {{"note", name}});
}

}  // namespace

int main(int argc, char** argv) {
  const int count = std::stoi(argv[1]);
  const std::string mode = argc > 2 ? argv[2] : "tick";
  if (mode != "wait") {
    Tick(count, mode);
    return 0;
  }
  Tick(count, "tick");
  std::puts("recorded");
  std::fflush(stdout);
  while (std::getchar() != EOF) {
  }
  Tick(count, "tick");
}
