#include "daemon/ingest/custody.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <unistd.h>

#include <fstream>
#include <tuple>
#include <vector>

namespace ringside::ingest {
namespace {

// Only the last field can hold it.
constexpr absl::string_view kFieldSeparator("\0", 1);

}  // namespace

Custodian Custodian::ThisDaemon(std::string host, const std::filesystem::path& runtime_dir) {
  Custodian us{.host = std::move(host), .daemon = ProcessMark::Of(getpid())};
  std::ifstream("/proc/sys/kernel/random/boot_id") >> us.boot;
  std::error_code ignored;
  us.pid_namespace = std::filesystem::read_symlink("/proc/self/ns/pid", ignored);
  us.runtime_dir = std::filesystem::weakly_canonical(runtime_dir, ignored);
  return us;
}

store::Checkpoint EncodeCustody(const std::string& prefix, const Custody& custody) {
  const auto& [by, process, sketch] = custody;
  return {std::string(store::kHoldPrefix) + prefix,
          absl::StrJoin(std::tie(by.host, by.boot, by.pid_namespace, by.runtime_dir, by.daemon.pid,
                                 by.daemon.start_ticks, process.pid, process.start_ticks, sketch),
                        kFieldSeparator)};
}

store::Checkpoint EndOfCustody(const std::string& prefix) {
  return {std::string(store::kHoldPrefix) + prefix};
}

std::optional<Custody> DecodeCustody(const std::string& value) {
  constexpr size_t kSketchField = 8;
  const std::vector<std::string> fields =
      absl::StrSplit(value, absl::MaxSplits(kFieldSeparator, kSketchField));
  if (fields.size() < kSketchField) return std::nullopt;
  Custody custody{{fields[0], fields[1], fields[2], fields[3]}};
  const auto read = [&](size_t at, ProcessMark& mark) {
    return absl::SimpleAtoi(fields[at], &mark.pid) &&
           absl::SimpleAtoi(fields[at + 1], &mark.start_ticks);
  };
  if (!read(4, custody.custodian.daemon) || !read(6, custody.process)) return std::nullopt;
  if (fields.size() > kSketchField) custody.sketch = fields[kSketchField];
  return custody;
}

}  // namespace ringside::ingest
