// One gRPC server with all the services, whose callers are identified in one way.
#pragma once

#include <absl/status/statusor.h>

#include <memory>
#include <vector>

#include "daemon/api/server.h"

namespace grpc {
class Server;
}

namespace ringside::api {

struct Shared;
class HealthService;

class Endpoint {
 public:
  // With no address, it serves only what Adopt gives it.
  static absl::StatusOr<std::unique_ptr<Endpoint>> Start(Shared& shared, const TcpOptions& options);
  ~Endpoint();

  // Serves a connected, non-blocking socket, and closes it in the end.
  void Adopt(model::UniqueFd connection);

 private:
  Endpoint();

  std::unique_ptr<HealthService> health_;
  std::vector<std::unique_ptr<grpc::Service>> services_;
  std::unique_ptr<grpc::Server> server_;
};

}  // namespace ringside::api
