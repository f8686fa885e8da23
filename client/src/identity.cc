#include "client/src/identity.h"

#include <ringside/hooks.h>
#include <sys/auxv.h>

#include <charconv>
#include <utility>

#include "client/src/naming.h"
#include "client/src/region.h"
#include "client/src/state.h"
#include "client/src/writer.h"

namespace ringside::client {
namespace {

constexpr uint32_t kMaxFactChanges = 4096;
constexpr int kMaxLabels = 64;

std::string_view ProgramName(std::span<char> buffer) {
  std::string_view arguments = ReadStart("/proc/self/cmdline", buffer);
  // Drops an argument that was cut, and the program's own path.
  arguments.remove_suffix(arguments.size() - (arguments.rfind('\0') + 1));
  naming::TakeUntil(arguments, '\0');
  return naming::ProgramName(program_invocation_short_name, arguments);
}

std::string_view RunName(FixedText<64>& made) {
  const naming::RunName given = naming::GivenRunName(Environment);
  if (given.id.empty()) {
    made.AppendNumber(LaunchId(), 16, 12);
  } else if (given.step.empty()) {
    return given.id;
  } else {
    ((made += given.id) += ".") += given.step;
  }
  return made.View();
}

struct Placement {
  int32_t rank = layout::kNoRank;
  std::string_view world_size;
};

Placement PlacementOfEnvironment() {
  // Under mpirun inside a Slurm job, SLURM_PROCID numbers the hosts and not the ranks.
  for (const auto& [rank_name, size_name] :
       {std::pair<const char*, const char*>{"RANK", "WORLD_SIZE"},
        {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
        {"PMI_RANK", "PMI_SIZE"},
        {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"}}) {
    const std::string_view text = Environment(rank_name);
    int32_t rank = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), rank);
    if (error == std::errc() && end == text.end() && rank >= 0) {
      return {rank, Environment(size_name)};
    }
  }
  return {};
}

void DefinePair(Region& region, layout::DefinitionType type, std::string_view key,
                std::string_view value) {
  region.Define(type, Need::kOrdinary, [&](Encoder& encoder) {
    encoder.Text(key);
    encoder.Text(value);
  });
}

void DescribeLabels(Region& region) {
  std::string_view lines = Environment("RINGSIDE_LABELS");
  for (int count = 0; count < kMaxLabels && !lines.empty(); ++count) {
    std::string_view value = naming::TakeUntil(lines, '\n');
    const std::string_view key = naming::TakeUntil(value, '=');
    if (!key.empty()) DefinePair(region, layout::DefinitionType::kLabel, key, value);
  }
}

}  // namespace

uint64_t LaunchId() {
  // libc makes its stack canary of these bytes, so only a short digest of them leaves the process.
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  const auto* random = reinterpret_cast<const char*>(getauxval(AT_RANDOM));
  const Digest digest = Digest().Add({random, 16}).Add("launch");
  return (digest.low ^ digest.high) >> 16;
}

// Its definition follows it.
struct Identity::Fact {
  Digest key;
  Digest value;
  size_t definition_bytes;
};

bool Identity::Publish(Region& region, const Fact& fact) {
  return region.Define(layout::DefinitionType::kFact, Need::kOrdinary,
                       [&](Encoder& encoder) { encoder.Bytes(&fact + 1, fact.definition_bytes); });
}

void Identity::Describe(Region& region) const {
  std::array<char, 1024> command_line;
  const std::string_view program = ProgramName(command_line);
  const std::string_view job = naming::JobName(Environment, program);
  FixedText<64> made;
  const std::string_view run = RunName(made);
  region.Define(layout::DefinitionType::kIdentity, Need::kEssential, [&](Encoder& encoder) {
    encoder.Text(job);
    encoder.Text(run);
    encoder.Text(program);
  });
  DescribeRank(region);
  if (const std::string_view size = PlacementOfEnvironment().world_size; !size.empty()) {
    DefinePair(region, layout::DefinitionType::kFact, "world_size", size);
  }
  DescribeLabels(region);
  for (const Fact* fact : facts_) {
    if (fact != nullptr) Publish(region, *fact);
  }
}

void Identity::KeepRank(int32_t rank) {
  rank_ = rank >= 0 ? rank : layout::kNoRank;
  has_rank_ = true;
}

void Identity::DescribeRank(Region& region) const {
  region.Header().rank = has_rank_ ? rank_.load() : PlacementOfEnvironment().rank;
}

bool Identity::SetFact(Region& region, std::string_view key, std::string_view value) {
  const Digest key_digest = Digest().Add(key);
  const Digest value_digest = Digest().Add(value);
  const auto encode = [&](Encoder& encoder) {
    encoder.Text(key);
    encoder.Text(value);
  };
  Fact* made = nullptr;
  for (std::atomic<const Fact*>& place : facts_) {
    const Fact* there = place;
    while (there == nullptr || there->key == key_digest) {
      if (there != nullptr && there->value == value_digest) return true;
      if (made == nullptr) {
        if (fact_changes_ >= kMaxFactChanges) return false;
        ++fact_changes_;
        Encoder sizer;
        encode(sizer);
        made = static_cast<Fact*>(Global().arena.Allocate(sizeof(Fact) + sizer.Size()));
        if (made == nullptr) return false;
        *made = {key_digest, value_digest, sizer.Size()};
        Encoder encoder(reinterpret_cast<std::byte*>(made + 1));
        encode(encoder);
      }
      if (place.compare_exchange_strong(there, made)) return Publish(region, *made);
    }
  }
  return false;
}

extern "C" {

RINGSIDE_API void ringside_set_rank(int rank) {
  // Before the region is made, so that no daemon sees it under another rank.
  Global().identity.KeepRank(rank);
  if (Region* region = Attach()) Global().identity.DescribeRank(*region);
}

RINGSIDE_API void ringside_visit_identity(void (*visit)(ringside_text job, ringside_text run)) {
  std::array<char, 1024> command_line;
  FixedText<64> made;
  visit(Text(naming::JobName(Environment, ProgramName(command_line))), Text(RunName(made)));
}

RINGSIDE_API void ringside_set_fact(ringside_text key, ringside_text value) {
  Region* region = Attach();
  if (region != nullptr && !Global().identity.SetFact(*region, View(key), View(value))) {
    CountLoss(RINGSIDE_REFUSED, "a process stated too many facts about itself", "process");
  }
}

}  // extern "C"

}  // namespace ringside::client
