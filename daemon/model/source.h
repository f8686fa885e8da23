// One process that records, live or from a file: what its events refer to.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "daemon/model/scope.h"

namespace ringside::model {

// An index into Source::names.
using NameId = uint32_t;
// An index into Source::threads.
using ThreadId = uint32_t;
// An index into Source::dags.
using DagId = uint32_t;

enum class NameKind : uint8_t { kSpan, kValue, kStep, kUsage, kKernel, kCopy, kMemset, kGraph };

// Who recorded something. kOperator and kCuda are costly, and so may be sampled.
enum class Origin : uint8_t { kUser, kScope, kOperator, kNvtx, kCuda };

std::string_view OriginName(Origin origin);

struct Name {
  NameKind kind = NameKind::kSpan;
  Origin origin = Origin::kUser;
  // Valid UTF-8, like all text in the model.
  std::string text;
  // A use's metadata, or the device of GPU work.
  Attributes attributes;
};

struct OpenSpan {
  NameId name = 0;
  int64_t start_ns = 0;
};

struct Thread {
  // As the process itself sees it. The system reuses these, and so does ingest a ThreadId.
  int64_t tid = 0;
  std::string name;
  // Outermost first, as of the end of the last pass.
  std::vector<OpenSpan> open_spans;
};

struct Dag {
  struct Op {
    std::string type;
    std::string engine;
    std::vector<std::string> extra_info;
  };

  std::string name;
  std::vector<Op> ops;
  // From and to, as indices into `ops`. They are in range, but may repeat or form a cycle.
  std::vector<std::pair<uint32_t, uint32_t>> edges;
};

enum class ProcessState : uint8_t {
  kRunning,
  // Left through exit or exec.
  kExited,
  // Ended with no word: a signal, or _exit.
  kDied,
  kImported,
};

struct Process {
  // Unique on the host and the same after a restart of the daemon.
  std::string id;
  Scope scope;
  int64_t pid = 0;
  std::string program;
  ProcessState state = ProcessState::kRunning;
  int64_t started_ns = 0;
  std::optional<int64_t> ended_ns;
  // The count of steps that have ended, and when the last of them did.
  uint64_t steps = 0;
  std::optional<int64_t> last_step_ns;
  // The time that the main thread ran on a CPU, and that it was ready but waited for one.
  std::optional<int64_t> cpu_ns;
  std::optional<int64_t> cpu_wait_ns;
  // From the launcher's --label.
  std::map<std::string, std::string> labels;
  // What hooks say about the process, such as "torch.version", or "cuda.status" with the reason why
  // the collector is off.
  std::map<std::string, std::string> facts;
};

// Names and DAGs are only ever appended.
struct Source {
  Process process;
  std::vector<Name> names;
  std::vector<Thread> threads;
  std::vector<Dag> dags;
};

}  // namespace ringside::model
