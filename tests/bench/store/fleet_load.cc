// Simulated hosts for collector.py. Each has a connection of its own, and forwards 500 changed
// series every 10 s through the daemon's own sending code.
//
//   fleet_load ADDRESS HOSTS ROUNDS [CERTIFICATE_FOLDER]
#include <absl/strings/str_format.h>
#include <absl/time/clock.h>
#include <grpcpp/client_context.h>

#include <atomic>
#include <thread>

#include "daemon/export/forwarder.h"
#include "daemon/model/codec.h"
#include "ringside/v1/forward.pb.h"
#include "tests/bench/store/span_rows.h"

namespace ringside::bench {
namespace {

constexpr absl::Duration kInterval = absl::Seconds(10);
constexpr int kNames = 250;
constexpr int kCalls = 100;
// Hosts that call while this many are still waiting for an answer count as late.
constexpr int kThreads = 50;

std::string HostName(int host) { return "h" + std::to_string(host); }

class FleetLoad {
 public:
  FleetLoad(const std::string& address, int hosts, const std::filesystem::path& certificates) {
    for (int host = 0; host < hosts; ++host) {
      exporting::Security security;
      const std::string stem = certificates / ("host-" + HostName(host));
      if (!certificates.empty()) security = {stem + ".pem", stem + ".key", certificates / "ca.pem"};
      channels_.push_back(exporting::Link(address, security).Channel().value());
    }
    for (unsigned seed = 0; seed < 16; ++seed) {
      v1::BatchEntry entry;
      model::Encode({.rows = SpanRows(kNames, kCalls, seed)}, *entry.mutable_update());
      rows_.push_back(entry.SerializeAsString());
    }
  }

  void Run(int rounds) {
    const int hosts = static_cast<int>(channels_.size());
    const absl::Time start = absl::Now();
    std::atomic<int> next = 0;
    std::vector<double> lags(static_cast<size_t>(hosts) * rounds);
    std::vector<std::jthread> threads(kThreads);
    for (std::jthread& thread : threads) {
      thread = std::jthread([&] {
        for (int call = next++; call < hosts * rounds; call = next++) {
          const absl::Time due = start + (kInterval * call / hosts);
          absl::SleepFor(due - absl::Now());
          while (!Send(call % hosts, call / hosts)) absl::SleepFor(absl::Milliseconds(500));
          lags[call] = absl::ToDoubleSeconds(absl::Now() - due);
        }
      });
    }
    threads.clear();
    std::ranges::sort(lags);
    absl::PrintF(R"({"spans": %d, "median_lag_s": %f, "worst_lag_s": %f})",
                 lags.size() * kNames * kCalls, lags[lags.size() / 2], lags.back());
  }

 private:
  bool Send(int host, int round) {
    v1::BatchEntry entry;
    entry.set_since_ns(absl::GetCurrentTimeNanos());
    // Jobs of eight hosts each.
    model::Encode({{"user", HostName(host), "job" + std::to_string(host / 8), "run", host % 8},
                   entry.since_ns()},
                  *entry.mutable_update());
    v1::Batch batch;
    // Protobuf merges messages that are joined.
    batch.add_entries(entry.SerializeAsString() + rows_[(host + round) % rows_.size()]);

    v1::BatchHeader header;
    header.set_protocol_version(exporting::kProtocolVersion);
    header.set_host(HostName(host));
    header.set_store_id("load");
    header.set_sequence(round + 1);
    header.set_interval_ns(absl::ToInt64Nanoseconds(kInterval));
    grpc::ClientContext call;
    call.set_deadline(std::chrono::system_clock::now() + std::chrono::seconds(30));
    v1::ForwardResponse response;
    return exporting::SendBatch(channels_[host], call, header, batch.SerializeAsString(), response)
        .ok();
  }

  std::vector<std::shared_ptr<grpc::Channel>> channels_;
  std::vector<std::string> rows_;
};

}  // namespace
}  // namespace ringside::bench

int main(int argc, char** argv) {
  if (argc < 4) return 2;
  ringside::bench::FleetLoad(argv[1], std::stoi(argv[2]), argc > 4 ? argv[4] : "")
      .Run(std::stoi(argv[3]));
}
