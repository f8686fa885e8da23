#include "daemon/ingest/gate.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_split.h>
#include <fcntl.h>
#include <spdlog/spdlog.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "daemon/ingest/handshake.h"

namespace ringside::ingest {
namespace {

constexpr char kConnectionQuotaReason[] =
    "The user has more recording processes than quotas.connections allows.";
constexpr char kOpenFilesReason[] =
    "The daemon has more recording processes than its limit on open files allows.";

// A producer takes a socket and a pidfd, and the rest of the daemon needs some descriptors too.
uint64_t ProducerCapacity() {
  rlimit files = {};
  getrlimit(RLIMIT_NOFILE, &files);
  return (files.rlim_cur - std::min<rlim_t>(files.rlim_cur / 2, 256)) / 2;
}

}  // namespace

std::string Delivery::KeptName() const {
  // systemd passes all names in one variable, so they are short.
  return absl::StrFormat("%x-%x-%x", account.uid, pid, region->origin().id[0] >> 16);
}

Gate::Gate(model::UniqueFd listener, const Quotas& quotas, Poller& poller,
           std::function<void(Delivery)> on_delivery)
    : listener_(std::move(listener)),
      quotas_(quotas),
      poller_(poller),
      on_delivery_(std::move(on_delivery)),
      capacity_(ProducerCapacity()) {
  fcntl(listener_.get(), F_SETFL, fcntl(listener_.get(), F_GETFL) | O_NONBLOCK);
}

Gate::~Gate() {
  for (auto& [socket, delivery] : silent_)
    delivery.account.closer.Hangup(std::move(delivery.socket));
}

Account& Gate::AccountOf(uid_t uid) {
  return accounts_.try_emplace(uid, uid, quotas_).first->second;
}

bool Gate::TakeBack(NamedFd kept) {
  const std::vector<std::string> parts = absl::StrSplit(kept.name, '-');
  uid_t uid = 0;
  pid_t pid = 0;
  if (parts.size() != 3 || !absl::SimpleHexAtoi(parts[0], &uid) ||
      !absl::SimpleHexAtoi(parts[1], &pid) || pid < 0) {
    return false;
  }
  Account& account = AccountOf(uid);
  Delivery delivery{account, Lease(account.connections), pid};
  if (!delivery.connection.Take(1)) {
    account.TurnAway(kConnectionQuotaReason, pid);
    return false;
  }
  delivery.memory = std::move(kept.fd);
  return Deliver(std::move(delivery));
}

void Gate::CatchUp() {
  std::vector<int> sockets;
  sockets.reserve(silent_.size());
  for (const auto& [socket, delivery] : silent_) sockets.push_back(socket);
  for (const int socket : sockets) Greet(socket);

  // The queue is first in, first out, and well below this.
  constexpr int kLongestQueue = 4096;
  constexpr int kAcceptedAtOnce = 64;
  poller_.Watch(listener_.get(), [this] { Accept(kAcceptedAtOnce); });
  Accept(kLongestQueue);
}

void Gate::Accept(int most) {
  for (int i = 0; i < most; ++i) {
    model::UniqueFd socket(
        accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
    const int error = socket.valid() ? 0 : errno;
    if (error == ECONNABORTED || error == EINTR) continue;
    const bool was_stalled = std::exchange(stalled_, error != 0 && error != EAGAIN);
    if (stalled_) {
      // The listener stays readable, and would make the loop spin.
      poller_.Forget(listener_.get());
      if (!was_stalled) spdlog::warn("processes wait to be accepted: {}", strerror(error));
    }
    if (error != 0) return;
    Admit(std::move(socket));
  }
}

void Gate::Admit(model::UniqueFd socket) {
  ucred peer = {};
  socklen_t size = sizeof(peer);
  if (getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) return;
  // gVisor answers with the pid of whoever asks.
  const pid_t pid = peer.pid == getpid() ? 0 : peer.pid;
  Account& account = AccountOf(peer.uid);
  Delivery delivery{account, Lease(account.connections), pid, std::move(socket)};

  // The last tenth of the room is for users who have little of it.
  uint64_t used = 0;
  for (const auto& [uid, each] : accounts_) used += each.connections.used;
  const uint64_t room = capacity_ - std::min(used, capacity_);
  const bool fits = room > capacity_ / 10 || room > account.connections.used;
  if (!fits || !delivery.connection.Take(1)) {
    // Someone who only looks whether a daemon listens is no producer.
    if (!absl::IsCancelled(ReceiveGreeting(delivery.socket.get(), account.closer).status())) {
      account.TurnAway(fits ? kConnectionQuotaReason : kOpenFilesReason, pid);
    }
    account.closer.Hangup(std::move(delivery.socket));
    return;
  }
  const int number = delivery.socket.get();
  silent_.emplace(number, std::move(delivery));
  Greet(number);
}

void Gate::Greet(int socket) {
  const auto waiting = silent_.find(socket);
  absl::StatusOr<std::optional<Greeting>> greeting =
      ReceiveGreeting(socket, waiting->second.account.closer);
  if (greeting.ok() && !greeting->has_value()) {
    poller_.Watch(socket, [this, socket] { Greet(socket); });
    return;
  }
  poller_.Forget(socket);
  Delivery delivery = std::move(silent_.extract(waiting).mapped());
  if (greeting.ok()) {
    delivery.number = (*greeting)->delivery;
    delivery.memory = std::move((*greeting)->memory);
    Deliver(std::move(delivery));
    return;
  }
  if (!absl::IsCancelled(greeting.status())) {
    delivery.account.TurnAway(std::string(greeting.status().message()), delivery.pid);
  }
  delivery.account.closer.Hangup(std::move(delivery.socket));
}

bool Gate::Deliver(Delivery delivery) {
  absl::StatusOr<std::unique_ptr<Region>> region =
      Region::Map(delivery.memory.get(), delivery.account.mapped_bytes);
  if (!region.ok()) {
    delivery.account.TurnAway(std::string(region.status().message()), delivery.pid);
    delivery.account.closer.Hangup(std::move(delivery.socket));
    return false;
  }
  delivery.region = *std::move(region);
  on_delivery_(std::move(delivery));
  return true;
}

}  // namespace ringside::ingest
