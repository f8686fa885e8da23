#include "daemon/api/collector_service.h"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/str_cat.h>

#include <map>
#include <mutex>

#include "daemon/api/calls.h"
#include "daemon/api/certificate.h"
#include "daemon/export/forwarder.h"
#include "daemon/model/status_macros.h"
#include "daemon/store/inbox.h"
#include "ringside/v1/forward.grpc.pb.h"

namespace ringside::api {
namespace {

constexpr size_t kMaxHostOrIdBytes = 255;
// What all calls may hold at once. One host may hold one largest batch, so it cannot take it all.
constexpr size_t kMaxHeldBytes = 2 * store::kMaxBatchBytes;
// What a call costs besides its batch. This also bounds the threads.
constexpr size_t kCallBytes = 512 << 10;
// A sender that stalls or vanishes holds its share no longer than this.
constexpr std::chrono::minutes kLongestCall{15};

using PieceReader = grpc::ServerReader<v1::ForwardRequest>;

absl::Status CheckBatchHeader(const v1::BatchHeader& header, const std::string& host) {
  if (header.protocol_version() != exporting::kProtocolVersion) {
    return absl::FailedPreconditionError(absl::StrCat(
        "host ", host, " forwards with protocol version ", header.protocol_version(),
        ", and the collector knows version ", exporting::kProtocolVersion, ": upgrade the older"));
  }
  if (header.host() != host) {
    return absl::PermissionDeniedError(absl::StrCat("the certificate of host ", host,
                                                    " cannot speak for host ", header.host(),
                                                    ": change the certificate or --host-name"));
  }
  if (header.size_bytes() > store::kMaxBatchBytes || header.store_id().size() > kMaxHostOrIdBytes) {
    return absl::InvalidArgumentError("the batch or its store id is too large");
  }
  return absl::OkStatus();
}

// `request` is the first of the call.
absl::StatusOr<std::string> JoinPieces(PieceReader& reader, v1::ForwardRequest request,
                                       size_t size_bytes) {
  std::string batch;
  batch.reserve(size_bytes);
  do {
    if (request.piece().size() > size_bytes - batch.size()) {
      return absl::InvalidArgumentError("the batch is longer than its header says");
    }
    batch += request.piece();
  } while (reader.Read(&request));
  // Also when the connection broke, and then nobody hears this.
  if (batch.size() < size_bytes) return absl::AbortedError("the batch was cut short");
  return batch;
}

class CollectorService final : public v1::Collector::Service {
 public:
  CollectorService(store::Store& store, bool by_certificate)
      : inbox_(store), by_certificate_(by_certificate) {}

  grpc::Status Forward(grpc::ServerContext* call, PieceReader* reader,
                       v1::ForwardResponse* response) override {
    return ToGrpc(Take(*call, *reader, *response));
  }

 private:
  absl::Status Take(const grpc::ServerContext& call, PieceReader& reader,
                    v1::ForwardResponse& response) {
    std::string host;
    if (by_certificate_) {
      RINGSIDE_ASSIGN_OR_RETURN(host, HostOfCertificate(call));
    }
    if (call.deadline() > std::chrono::system_clock::now() + kLongestCall) {
      return absl::InvalidArgumentError("a call needs a deadline of at most 15 minutes");
    }
    v1::ForwardRequest first;
    if (!reader.Read(&first) || first.header().host().empty() ||
        first.header().host().size() > kMaxHostOrIdBytes) {
      return absl::InvalidArgumentError("a call starts with a header that names its host");
    }
    if (!by_certificate_) host = first.header().host();

    absl::Status status = CheckBatchHeader(first.header(), host);
    if (status.ok()) status = TakeBatch(reader, first, response);
    if (absl::IsFailedPrecondition(status) || absl::IsPermissionDenied(status) ||
        absl::IsInvalidArgument(status)) {
      inbox_.NoteRefusal(host, std::string(status.message())).IgnoreError();
    }
    return status;
  }

  absl::Status TakeBatch(PieceReader& reader, const v1::ForwardRequest& first,
                         v1::ForwardResponse& response) {
    const v1::BatchHeader& header = first.header();
    const size_t cost = std::max<size_t>(header.size_bytes(), kCallBytes);
    if (!Hold(header.host(), cost)) return absl::UnavailableError("the collector is busy");
    const absl::Cleanup release = [&] { Release(header.host(), cost); };
    RINGSIDE_ASSIGN_OR_RETURN(const std::string batch,
                              JoinPieces(reader, first, header.size_bytes()));

    const store::Delivery delivery{header.host(), by_certificate_, header.store_id(),
                                   header.sequence(), header.interval_ns()};
    RINGSIDE_ASSIGN_OR_RETURN(const store::Receipt receipt, inbox_.Receive(delivery, batch));
    response.set_duplicate(receipt.duplicate);
    response.set_refusal(receipt.refusal);
    return absl::OkStatus();
  }

  bool Hold(const std::string& host, size_t bytes) {
    const std::scoped_lock lock(mu_);
    if (held_bytes_ + bytes > kMaxHeldBytes) return false;
    size_t& of_host = held_by_host_[host];
    if (of_host + bytes > store::kMaxBatchBytes) return false;
    of_host += bytes;
    held_bytes_ += bytes;
    return true;
  }

  void Release(const std::string& host, size_t bytes) {
    const std::scoped_lock lock(mu_);
    held_bytes_ -= bytes;
    if ((held_by_host_[host] -= bytes) == 0) held_by_host_.erase(host);
  }

  store::Inbox inbox_;
  const bool by_certificate_;

  std::mutex mu_;
  size_t held_bytes_ = 0;
  std::map<std::string, size_t> held_by_host_;
};

}  // namespace

std::shared_ptr<grpc::Service> MakeCollectorService(store::Store& store, bool by_certificate) {
  return std::make_shared<CollectorService>(store, by_certificate);
}

}  // namespace ringside::api
