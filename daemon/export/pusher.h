// Calls a server again and again: at an interval, backing off after failures, and once more at the
// end.
#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/status.h>

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "daemon/export/tls.h"

namespace grpc {
class ClientContext;
class Status;
}  // namespace grpc

namespace ringside::exporting {

struct Destination {
  // HOST:PORT.
  std::string address;
  Security security;
  std::chrono::milliseconds interval = std::chrono::seconds(10);
};

struct PushStatus {
  std::optional<int64_t> last_success_ns;
  // Why the last round failed; empty if it did not.
  std::string error;
};

// The wait after `failures` failed rounds in a row, for a `random` number from 0 to 1. The jitter
// keeps hosts that started or failed together from calling together.
std::chrono::milliseconds WaitAfter(int failures, std::chrono::milliseconds interval,
                                    double random);

class Pusher {
 public:
  // Makes all the calls that are due, through Call.
  using Round = std::function<absl::Status(Pusher&)>;
  using Rpc =
      absl::FunctionRef<grpc::Status(const std::shared_ptr<grpc::Channel>&, grpc::ClientContext&)>;

  // `activity` is for the log, such as "forwarding". The first round starts at once.
  Pusher(std::string activity, const Destination& destination, Round round);
  // Cuts the running round short, and gives a last one a few seconds.
  ~Pusher();

  // Only from a round.
  absl::Status Call(std::chrono::seconds timeout, Rpc rpc);

  PushStatus status();

 private:
  void Loop();
  bool RunRound();

  const std::string activity_;
  const Destination destination_;
  const Round round_;
  Link link_;
  // Set for the last round.
  std::optional<std::chrono::system_clock::time_point> last_deadline_;

  // Guards all below it but the thread.
  std::mutex mu_;
  std::condition_variable wake_;
  bool stopping_ = false;
  grpc::ClientContext* call_ = nullptr;
  PushStatus status_;
  std::thread thread_;
};

}  // namespace ringside::exporting
