// Records spans from one thread at a steady rate, with names picked at random.
//
// Usage: paced_spans NAMES SPANS_PER_SECOND SECONDS [steps|work]. With `steps`, each millisecond is
// a step. With `work`, spans are not empty but take up to some microseconds. Prints the count of
// spans, the seconds that they took, and the nanoseconds of two bare reads of the clock.

#include <ringside/hooks.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <iostream>
#include <string>
#include <thread>
#include <vector>

namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

uint64_t ReadClock() {
#ifdef __x86_64__
  return __builtin_ia32_rdtsc();
#else
  return Clock::now().time_since_epoch().count();
#endif
}

double TwoReadsNs() {
  constexpr int kPairs = 20'000;
  double best = 1e9;
  for (int round = 0; round < 50; ++round) {
    const Clock::time_point start = Clock::now();
    for (int i = 0; i < 2 * kPairs; ++i) asm volatile("" : : "r"(ReadClock()));
    best = std::min(best, Seconds(Clock::now() - start).count() * 1e9 / kPairs);
  }
  return best;
}

void Work(uint64_t bits) {
  for (uint64_t turns = bits >> 54; turns > 0; --turns)
    bits = (bits ^ bits >> 29) * 0xbf58476d1ce4e5b9;
  asm volatile("" : : "r"(bits));
}

}  // namespace

int main(int argc, char** argv) {
  // Looking up many names would keep this program from its rate.
  std::vector<ringside_id> names(std::stoul(argv[1]));
  for (size_t i = 0; i < names.size(); ++i) {
    const std::string name = "span." + std::to_string(i);
    names[i] = ringside_intern(RINGSIDE_KIND_SPAN, RINGSIDE_ORIGIN_USER, ringside_str(name.c_str()),
                               nullptr, 0);
  }
  const int64_t per_millisecond = std::stoll(argv[2]) / 1000;
  const Seconds length(std::stod(argv[3]));
  const bool has_steps = argc > 4 && std::string(argv[4]) == "steps";
  const bool has_work = argc > 4 && std::string(argv[4]) == "work";
  const double floor_ns = TwoReadsNs();

  uint64_t random = 1;
  const Clock::time_point start = Clock::now();
  Clock::time_point due = start;
  int64_t milliseconds = 0;
  for (; due - start < length; ++milliseconds) {
    for (int64_t i = 0; i < per_millisecond; ++i) {
      random = (random * 6364136223846793005) + 1442695040888963407;
      ringside_span span;
      ringside_span_begin_id(&span, names[((random >> 32) * names.size()) >> 32]);
      if (has_work) Work(random << 16);
      ringside_span_end(&span);
    }
    if (has_steps) ringside_step();
    // After a delay it does not race to catch up, which would be a higher rate.
    due = std::max(due + std::chrono::milliseconds(1), Clock::now());
    std::this_thread::sleep_until(due);
  }
  std::cout << milliseconds * per_millisecond << ' ' << Seconds(Clock::now() - start).count() << ' '
            << floor_ns << '\n';
}
