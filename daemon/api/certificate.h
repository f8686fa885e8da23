// Who a TCP peer is: the common name of its certificate says it.
#pragma once

#include <absl/status/statusor.h>

#include <string>

#include "daemon/model/caller.h"

namespace grpc {
class ServerContext;
}

namespace ringside::api {

// `user:NAME` reads that user's data, and `fleet:NAME` everyone's. A host is refused.
absl::StatusOr<model::Caller> ReaderOfCertificate(const grpc::ServerContext& call);

// `host:NAME`, or a name without a role, forwards as that host. A reader is refused.
absl::StatusOr<std::string> HostOfCertificate(const grpc::ServerContext& call);

}  // namespace ringside::api
