// The store alone: flushes and queries of 100,000 names, with and without a month of history.
#include <absl/strings/str_format.h>
#include <absl/time/clock.h>

#include <algorithm>
#include <cstdlib>
#include <functional>

#include "daemon/store/periods.h"
#include "daemon/store/store.h"
#include "tests/bench/store/span_rows.h"

namespace ringside::store {
namespace {

constexpr int kNames = 100'000;
constexpr int kDays = 30;

double MillisecondsOf(const std::function<void()>& work) {
  const absl::Time start = absl::Now();
  work();
  return absl::ToDoubleMilliseconds(absl::Now() - start);
}

// As the spans view asks.
void TimeTop(Store& store, const char* what, RowQuery query) {
  query.kind = "span";
  std::vector<double> times(9);
  for (double& time : times) {
    time = MillisecondsOf([&] {
      const Snapshot snapshot = store.Read({.sees_all = true}).value();
      const std::vector<StoredScope> scopes = snapshot.Scopes().value();
      RowQuery page = query;
      page.names = snapshot.TopNames(scopes, query, {.measure = "time", .limit = 20}).value().names;
      if (snapshot.Rows(scopes, page).value().rows.size() != 40) std::abort();
    });
  }
  std::ranges::sort(times);
  absl::PrintF("top 20 of %d names, %-34s %6.1f ms  %.2fx the target of 50 ms\n", kNames, what,
               times[4], times[4] / 50);
}

void Run(const std::string& folder) {
  const auto store = Store::Open({.directory = folder, .maintains_itself = false}).value();
  Transaction flush{.updates = {{{"user", "host", "job", "run"}, 0, bench::SpanRows(kNames, 20)}}};
  const int64_t start_ns = StartOf(absl::GetCurrentTimeNanos(), kDayNs) - (kDays * kDayNs);
  const auto write = [&](int64_t time_ns) {
    flush.updates[0].time_ns = time_ns;
    if (!store->Write(flush).ok()) std::abort();
  };

  // This many leave the most segments that a query can meet.
  constexpr int kFlushes = 9;
  const double flush_ms = MillisecondsOf([&] {
                            for (int i = 0; i < kFlushes; ++i) write(start_ns + (i * kBucketNs));
                          }) /
                          kFlushes;
  absl::PrintF("flush of %d series: %.0f ms, %.0f ns a series, merging included\n", 2 * kNames,
               flush_ms, flush_ms * 1e6 / (2 * kNames));
  TimeTop(*store, "a new run:", {});
  TimeTop(*store, "a new run, with --match:", {.match = "layer.*7"});

  for (int day = 1; day < kDays; ++day) write(start_ns + (day * kDayNs));
  TimeTop(*store, "a run of 30 days:", {});
  TimeTop(*store, "one day of it:", {.window = {start_ns, start_ns + kDayNs}});
  absl::PrintF("store: %d MiB\n", store->health().used_bytes >> 20);
}

}  // namespace
}  // namespace ringside::store

int main() {
  std::string folder = std::filesystem::temp_directory_path() / "ringside-bench-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) return 1;
  ringside::store::Run(folder);
  std::filesystem::remove_all(folder);
}
