// Sends the store's outbox to a collector.
#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "daemon/export/pusher.h"
#include "daemon/store/outbox.h"

namespace ringside::v1 {
class BatchHeader;
class ForwardResponse;
}  // namespace ringside::v1

namespace ringside::exporting {

// Of ringside.v1.Collector. It rises when an older collector would misread a batch.
inline constexpr uint32_t kProtocolVersion = 1;

// One call of Collector.Forward. Sets the header's size.
grpc::Status SendBatch(const std::shared_ptr<grpc::Channel>& channel, grpc::ClientContext& call,
                       const v1::BatchHeader& header, std::string_view batch,
                       v1::ForwardResponse& response);

class Forwarder {
 public:
  struct Options {
    Destination destination;
    std::string host;
    // Brings all that was recorded so far into the store.
    std::function<void()> drain;
  };

  // The store queues only what its Outbox::SetMode asks for.
  Forwarder(Options options, store::Store& store);

  PushStatus status() { return pusher_.status(); }

 private:
  absl::Status SendAll(Pusher& pusher);
  absl::Status Send(Pusher& pusher, const store::SealedBatch& batch) const;

  const Options options_;
  store::Outbox outbox_;
  // Last, as its thread uses the others.
  Pusher pusher_;
};

}  // namespace ringside::exporting
