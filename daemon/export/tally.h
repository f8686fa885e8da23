// Turns stored updates into cumulative metrics with bounded label sets.
//
// It counts from the daemon's start instead of reading the store: there, totals fall as old runs
// expire, which a metrics engine would take for a reset and then count all the rest again.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <map>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "daemon/export/metric.h"
#include "daemon/model/update.h"

namespace ringside::exporting {

// Which rows become which metric. Its labels are `user`, `job_name` and `name_label`.
struct MetricRule {
  // What a counter takes from a row. A histogram takes the recorded distribution.
  enum class Part : uint8_t { kCount, kSum, kSampledOut, kLost };

  std::string kind;
  std::string measure;
  // The label for the row's name. If empty, all names add up.
  std::string name_label;
  Part part = Part::kCount;
  MetricInfo info;
};

// Long text, such as a kernel's name, is cut and stays distinct.
std::string LabelOf(const std::string& text);

// Thread-safe.
class Tally {
 public:
  // The series of one metric, and of one user in it. Histograms have a fifth as many. What does not
  // fit counts under the job and name "(other)", so that sums stay right.
  static constexpr size_t kMaxSeries = 5000;
  static constexpr size_t kMaxSeriesOfUser = 2000;

  explicit Tally(std::vector<MetricRule> rules);

  void Add(std::span<const model::Update> updates, int64_t now_ns);
  std::vector<Metric> Metrics();

 private:
  struct Series {
    model::Sum value;
    std::vector<uint64_t> buckets;
    int64_t start_ns = 0;
    int64_t changed_ns = 0;
  };
  using SeriesByName = absl::flat_hash_map<std::string, Series>;
  struct UserSeries {
    std::map<std::string, SeriesByName> jobs;
    size_t size = 0;
  };
  struct Family {
    MetricRule rule;
    std::map<std::string, UserSeries> users;
    size_t size = 0;
    int64_t swept_ns = 0;
  };

  static void AddUpdate(Family& family, const model::Update& update, int64_t now_ns);
  static void AddRow(const MetricRule& rule, const model::Aggregate& row, int64_t now_ns,
                     Series& series);
  static bool HasRoom(const Family& family, const std::string& user);
  static void ForgetIdle(Family& family, int64_t now_ns);

  std::mutex mu_;
  std::vector<Family> families_;
};

}  // namespace ringside::exporting
