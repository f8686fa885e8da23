#include "daemon/export/pusher.h"

#include <absl/random/random.h>
#include <absl/time/clock.h>
#include <grpcpp/client_context.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <cmath>

#include "daemon/model/status_macros.h"
#include "daemon/model/text.h"

namespace ringside::exporting {
namespace {

constexpr std::chrono::seconds kLastRoundTime{5};
constexpr size_t kMaxErrorBytes = 500;

}  // namespace

std::chrono::milliseconds WaitAfter(int failures, std::chrono::milliseconds interval,
                                    double random) {
  const auto interval_ms = static_cast<double>(interval.count());
  double wait_ms = interval_ms * (0.9 + (0.1 * random));
  if (failures > 0) {
    const double longest_ms = std::clamp(3 * interval_ms, 1e3, 60e3);
    wait_ms = std::min(std::ldexp(250.0, std::min(failures, 20)), longest_ms) * (1 + random) / 2;
  }
  return std::chrono::milliseconds(std::llround(wait_ms));
}

Pusher::Pusher(std::string activity, const Destination& destination, Round round)
    : activity_(std::move(activity)),
      destination_(destination),
      round_(std::move(round)),
      link_(destination.address, destination.security),
      thread_([this] { Loop(); }) {}

Pusher::~Pusher() {
  {
    const std::scoped_lock lock(mu_);
    stopping_ = true;
    if (call_ != nullptr) call_->TryCancel();
  }
  wake_.notify_one();
  thread_.join();
}

void Pusher::Loop() {
  absl::BitGen random;
  for (int failures = 0;;) {
    const auto start = std::chrono::steady_clock::now();
    failures = RunRound() ? 0 : failures + 1;
    const auto wait = WaitAfter(failures, destination_.interval, absl::Uniform(random, 0.0, 1.0));
    const auto next = (failures == 0 ? start : std::chrono::steady_clock::now()) + wait;
    std::unique_lock lock(mu_);
    if (wake_.wait_until(lock, next, [this] { return stopping_; })) break;
  }
  last_deadline_ = std::chrono::system_clock::now() + kLastRoundTime;
  RunRound();
}

bool Pusher::RunRound() {
  const absl::Status result = round_(*this);
  // The other end chose some of this text.
  const std::string error =
      model::RepairUtf8(std::string(result.message().substr(0, kMaxErrorBytes)));
  const std::scoped_lock lock(mu_);
  if (stopping_ && !last_deadline_) return false;
  if (result.ok()) status_.last_success_ns = absl::GetCurrentTimeNanos();
  if (result.ok() && !status_.error.empty()) {
    spdlog::info("{} to {} works again", activity_, destination_.address);
  } else if (error != status_.error) {
    spdlog::warn("{} to {} failed: {}", activity_, destination_.address, error);
  }
  status_.error = error;
  return result.ok();
}

absl::Status Pusher::Call(std::chrono::seconds timeout, Rpc rpc) {
  RINGSIDE_ASSIGN_OR_RETURN(const std::shared_ptr<grpc::Channel> channel, link_.Channel());
  grpc::ClientContext call;
  call.set_deadline(last_deadline_.value_or(std::chrono::system_clock::now() + timeout));
  {
    const std::scoped_lock lock(mu_);
    if (stopping_ && !last_deadline_) return absl::CancelledError("the daemon is stopping");
    call_ = &call;
  }
  const grpc::Status result = rpc(channel, call);
  {
    const std::scoped_lock lock(mu_);
    call_ = nullptr;
  }
  if (result.ok()) return absl::OkStatus();
  link_.Reset();
  const auto code = static_cast<absl::StatusCode>(result.error_code());
  return {code, result.error_message().empty() ? "the server answered " + StatusCodeToString(code)
                                               : result.error_message()};
}

PushStatus Pusher::status() {
  const std::scoped_lock lock(mu_);
  return status_;
}

}  // namespace ringside::exporting
