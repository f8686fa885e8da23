#include "daemon/export/forwarder.h"

#include <grpcpp/channel.h>
#include <spdlog/spdlog.h>

#include "daemon/model/status_macros.h"
#include "ringside/v1/forward.grpc.pb.h"

namespace ringside::exporting {
namespace {

constexpr size_t kPieceBytes = 1 << 20;

// Long enough for a busy collector, and for a link of 200 kB/s.
std::chrono::seconds TimeoutFor(size_t bytes) {
  return std::chrono::seconds(30 + (bytes / 200'000));
}

}  // namespace

grpc::Status SendBatch(const std::shared_ptr<grpc::Channel>& channel, grpc::ClientContext& call,
                       const v1::BatchHeader& header, std::string_view batch,
                       v1::ForwardResponse& response) {
  v1::Collector::Stub stub(channel);
  const auto stream = stub.Forward(&call, &response);
  // The header goes alone, so that the collector can refuse a batch before it holds any of it.
  v1::ForwardRequest request;
  *request.mutable_header() = header;
  request.mutable_header()->set_size_bytes(batch.size());
  // A write fails only if the call is over, and then Finish tells why.
  for (size_t sent = 0; stream->Write(request) && sent < batch.size(); sent += kPieceBytes) {
    request.clear_header();
    request.mutable_piece()->assign(batch.substr(sent, kPieceBytes));
  }
  stream->WritesDone();
  return stream->Finish();
}

Forwarder::Forwarder(Options options, store::Store& store)
    : options_(std::move(options)),
      outbox_(store),
      pusher_("forwarding", options_.destination,
              [this](Pusher& pusher) { return SendAll(pusher); }) {}

absl::Status Forwarder::SendAll(Pusher& pusher) {
  options_.drain();
  for (bool sent = false;; sent = true) {
    RINGSIDE_ASSIGN_OR_RETURN(const std::optional<store::SealedBatch> batch, outbox_.Next());
    // An empty batch lets the collector tell an idle host from a silent one.
    if (!batch) return sent ? absl::OkStatus() : Send(pusher, {});
    RINGSIDE_RETURN_IF_ERROR(Send(pusher, *batch));
    RINGSIDE_RETURN_IF_ERROR(outbox_.Acknowledge(*batch));
  }
}

absl::Status Forwarder::Send(Pusher& pusher, const store::SealedBatch& batch) const {
  v1::BatchHeader header;
  header.set_protocol_version(kProtocolVersion);
  header.set_host(options_.host);
  header.set_store_id(batch.store_id);
  header.set_sequence(batch.sequence);
  header.set_interval_ns(std::chrono::nanoseconds(options_.destination.interval).count());
  v1::ForwardResponse response;
  RINGSIDE_RETURN_IF_ERROR(
      pusher.Call(TimeoutFor(batch.bytes.size()), [&](const auto& channel, auto& call) {
        return SendBatch(channel, call, header, batch.bytes, response);
      }));
  if (!response.refusal().empty()) spdlog::warn("the collector says: {}", response.refusal());
  return absl::OkStatus();
}

}  // namespace ringside::exporting
