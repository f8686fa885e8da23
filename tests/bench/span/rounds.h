// Times cases in turn, round after round, so that a drifting machine touches all of them alike.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <ctime>
#include <functional>
#include <string>
#include <vector>

namespace ringside::bench {

inline int64_t NowNs(clockid_t clock = CLOCK_MONOTONIC) {
  timespec now = {};
  clock_gettime(clock, &now);
  return now.tv_sec * 1'000'000'000 + now.tv_nsec;
}

template <typename Value>
void Keep(const Value& value) {
  asm volatile("" : : "r"(value) : "memory");
}

// The floor: the cheapest read of a clock that this processor has.
inline uint64_t BareTicks() {
#if defined(__x86_64__)
  return __builtin_ia32_rdtsc();
#else
  return NowNs();
#endif
}

inline void TwoReads(int /*iteration*/) {
  Keep(BareTicks());
  Keep(BareTicks());
}

class Rounds {
 public:
  // `body` gets the iteration's number, and does `units` of what is timed.
  template <typename Body>
  void Add(const std::string& name, int iterations, Body body, int units = 1) {
    cases_.push_back({name, static_cast<double>(iterations) * units, [=]() mutable {
                        for (int iteration = 0; iteration < iterations; ++iteration)
                          body(iteration);
                      }});
  }

  // Prints "name median_ns" for each case, in CPU time of the calling thread. The first rounds only
  // warm up. `pause` runs after each round, and lets consumers catch up.
  void Run(int rounds, const std::function<void()>& pause) {
    constexpr int kWarmupRounds = 8;
    for (int round = -kWarmupRounds; round < rounds; ++round) {
      for (Case& timed : cases_) {
        const int64_t start_ns = NowNs(CLOCK_THREAD_CPUTIME_ID);
        timed.run();
        const auto spent_ns = static_cast<double>(NowNs(CLOCK_THREAD_CPUTIME_ID) - start_ns);
        if (round >= 0) timed.unit_ns.push_back(spent_ns / timed.units);
      }
      pause();
    }
    for (Case& timed : cases_) {
      std::ranges::sort(timed.unit_ns);
      std::printf("%s %.3f\n", timed.name.c_str(), timed.unit_ns[timed.unit_ns.size() / 2]);
    }
  }

 private:
  struct Case {
    std::string name;
    double units;
    std::function<void()> run;
    std::vector<double> unit_ns;
  };

  std::vector<Case> cases_;
};

}  // namespace ringside::bench
