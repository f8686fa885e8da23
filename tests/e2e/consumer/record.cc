// Records as many spans as stdin says.
#include <iostream>
#include <ringside/ringside.hpp>

int main() {
  ringside::LogUsage("consumer.cc", {{"format", "zip"}});
  long count = 0;
  std::cin >> count;
  for (; count > 0; --count) {
    const ringside::Span span("work");
  }
}
