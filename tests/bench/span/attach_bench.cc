// What a process pays once: its first record, its exit, and the memory of a quiet thread.
#include <ringside/ringside.h>

#include <fstream>
#include <latch>
#include <thread>

#include "tests/bench/span/rounds.h"

namespace ringside::bench {
namespace {

constexpr int kThreads = 100;

int64_t ResidentKib() {
  std::ifstream memory("/proc/self/smaps_rollup");
  std::string word;
  while (memory >> word && word != "Rss:") {
  }
  int64_t kib = 0;
  memory >> kib;
  return kib;
}

// Enough spans to go round its first ring, slowly enough for the daemon to keep up.
void QuietThread() {
  for (int burst = 0; burst < 8; ++burst) {
    for (int index = 0; index < 400; ++index) {
      RINGSIDE_SPAN("quiet");
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(150));
  }
}

void MeasureThreads() {
  std::latch started(kThreads + 1);
  std::latch go(1);
  std::latch recorded(kThreads + 1);
  std::latch leave(1);
  std::vector<std::jthread> threads(kThreads);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      started.count_down();
      go.wait();
      QuietThread();
      recorded.count_down();
      leave.wait();
    });
  }
  started.arrive_and_wait();
  const int64_t before_kib = ResidentKib();
  go.count_down();
  recorded.arrive_and_wait();
  std::printf("thread_kib %.1f\n", static_cast<double>(ResidentKib() - before_kib) / kThreads);
  leave.count_down();
}

}  // namespace
}  // namespace ringside::bench

// With an argument, it also measures threads.
int main(int argc, char** /*argv*/) {
  namespace bench = ringside::bench;
  // It never waits, and on a busy machine the daemon that it wakes may take its processor.
  const int64_t start_ns = bench::NowNs(CLOCK_THREAD_CPUTIME_ID);
  {
    RINGSIDE_SPAN("first");
  }
  std::printf("attach_us %.1f\n",
              static_cast<double>(bench::NowNs(CLOCK_THREAD_CPUTIME_ID) - start_ns) / 1000);
  if (argc > 1) bench::MeasureThreads();
}
