// Hosts and daemons that make recording hard. See tests/e2e/test_client_hardship.py.
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <ringside/hooks.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <deque>

#include "tests/client/scenarios/scenario.h"

namespace ringside::scenarios {
namespace {

// Every kind of record, none of which may change errno.
void RecordAllKinds(int rounds) {
  Dag dag("net");
  dag.AddOp("Op");
  std::deque<Span> open;
  for (int round = 0; round < rounds; ++round) {
    const std::string name = "name" + std::to_string(round % 500);
    open.emplace_back("overlapping");
    if (open.size() > 300) open.pop_front();
    errno = EDOM;
    {
      Ticks(1);
      const Span span(name);
      Value(name, round);
      LogUsage(name, {{"key", "value"}});
      DagRun run(dag);
      run.Start(0);
      run.End(0);
      Step();
      ringside_poll();
    }
    REQUIRE(errno == EDOM);
  }
}

SCENARIO(AllKinds) { RecordAllKinds(number); }

SCENARIO(AllKindsUntilTold) {
  RecordAllKinds(1);
  HandOver();
  RepeatUntilTold([] {
    RecordAllKinds(400);
    OnThreads(1, [](int /*index*/) { RecordAllKinds(20); });
  });
}

// From here on, a system call fails if the word at `offset` of its description is `value`.
void Refuse(uint32_t call, uint32_t offset, uint32_t value, uint32_t error) {
  std::array<sock_filter, 6> filter = {{
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 3),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offset),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | error),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  }};
  const sock_fprog program = {filter.size(), filter.data()};
  REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
  REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0);
}

SCENARIO(Sandboxed) {
  Refuse(number, offsetof(seccomp_data, nr), number, EPERM);
  RecordAllKinds(5000);
}

// The kernel answers as it does when it may not overcommit and has no page left.
SCENARIO(OutOfPages) {
  constexpr uint32_t kPopulateWrite = 23;
  Ticks(1);
  Refuse(SYS_madvise, offsetof(seccomp_data, args[2]), kPopulateWrite, EFAULT);
  Ticks(9999);
  Span("new").End();
}

SCENARIO(TicksUntilTold) {
  RINGSIDE_USAGE_ONCE("early");
  Ticks(10);
  HandOver();
  HandOver(10 + RepeatUntilTold([] { Ticks(1); }));
}

SCENARIO(ChangesUid) {
  Ticks(10);
  REQUIRE(setuid(number) == 0);
  HandOver();
  HandOver(10 + RepeatUntilTold([] { Ticks(1); }));
}

// Puts sockets of its own in place of all descriptors, and sees that they stay untouched.
SCENARIO(ClosesDescriptors) {
  Ticks(10);
  HandOver();
  constexpr int kPairs = 8;
  for (int fd = STDERR_FILENO + 1; fd < 64; ++fd) close(fd);
  std::array<std::array<int, 2>, kPairs> pairs = {};
  for (auto& pair : pairs) {
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair.data()) == 0);
    for (const int end : pair) REQUIRE(write(end, "x", 1) == 1);
  }
  const auto require_untouched = [&] {
    for (const auto& pair : pairs) {
      std::array<char, 2> bytes = {};
      for (const int end : pair) REQUIRE(recv(end, bytes.data(), bytes.size(), MSG_PEEK) == 1);
    }
  };
  Ticks(100'000);
  InChild([&] {
    Ticks(1);
    require_untouched();
  });
  HandOver();
  RepeatUntilTold([] { Span("later").End(); });
  require_untouched();
}

SCENARIO(NoStandardStreams) {
  for (int fd = 0; fd <= STDERR_FILENO; ++fd) close(fd);
  Ticks(10);
  for (int fd = 0; fd <= STDERR_FILENO; ++fd) REQUIRE(fcntl(fd, F_GETFD) == -1);
}

SCENARIO(LocksMemory) {
  REQUIRE(mlockall(MCL_FUTURE) == 0);
  const int64_t before_kib = ResidentKib();
  Ticks(10);
  HandOver(ResidentKib() - before_kib);
}

// Prints the resident memory after each of three million spans.
SCENARIO(Flood) {
  for (int round = 0; round < 3; ++round) {
    Ticks(1'000'000);
    HandOver(ResidentKib());
  }
}

// Prints the resident memory after each quarter of a million names.
SCENARIO(MillionNames) {
  for (int index = 1; index <= 1'000'000; ++index) {
    RecordSpan("name" + std::to_string(index), 0, 10);
    if (index % 250'000 == 0) HandOver(ResidentKib());
  }
}

}  // namespace
}  // namespace ringside::scenarios
