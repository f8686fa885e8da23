#include "daemon/api/endpoint.h"

#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/resource_quota.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>
#include <grpcpp/server_posix.h>

#include <condition_variable>
#include <mutex>

#include "daemon/api/control_service.h"
#include "daemon/api/files_service.h"
#include "daemon/api/query_service.h"
#include "grpc/health/v1/health.grpc.pb.h"

namespace ringside::api {

class HealthService final : public grpc::health::v1::Health::Service {
 public:
  using Request = grpc::health::v1::HealthCheckRequest;
  using Response = grpc::health::v1::HealthCheckResponse;

  grpc::Status Check(grpc::ServerContext* /*call*/, const Request* request,
                     Response* response) override {
    if (!IsServed(*request)) return {grpc::NOT_FOUND, "there is no such service"};
    response->set_status(Response::SERVING);
    return grpc::Status::OK;
  }

  grpc::Status Watch(grpc::ServerContext* call, const Request* request,
                     grpc::ServerWriter<Response>* writer) override {
    Response response;
    response.set_status(IsServed(*request) ? Response::SERVING : Response::SERVICE_UNKNOWN);
    writer->Write(response);
    std::unique_lock lock(mu_);
    while (!stopping_ && !call->IsCancelled()) stopped_.wait_for(lock, std::chrono::seconds(1));
    lock.unlock();
    response.set_status(Response::NOT_SERVING);
    writer->Write(response);
    return grpc::Status::OK;
  }

  void Stop() {
    const std::scoped_lock lock(mu_);
    stopping_ = true;
    stopped_.notify_all();
  }

 private:
  static bool IsServed(const Request& request) {
    const auto* pool = google::protobuf::DescriptorPool::generated_pool();
    return request.service().empty() || pool->FindServiceByName(request.service()) != nullptr;
  }

  std::mutex mu_;
  std::condition_variable stopped_;
  bool stopping_ = false;
};

Endpoint::Endpoint() : health_(std::make_unique<HealthService>()) {}

absl::StatusOr<std::unique_ptr<Endpoint>> Endpoint::Start(Shared& shared,
                                                          const TcpOptions& options) {
  static std::once_flag reflection;
  std::call_once(reflection, grpc::reflection::InitProtoReflectionServerBuilderPlugin);

  std::unique_ptr<Endpoint> endpoint(new Endpoint());
  endpoint->services_.push_back(std::make_unique<QueryService>(shared, options.identify));
  endpoint->services_.push_back(MakeFilesService(shared, options.identify));
  endpoint->services_.push_back(
      MakeControlService(shared, options.identify, options.address.empty()));

  grpc::ServerBuilder builder;
  builder.RegisterService(endpoint->health_.get());
  for (const auto& service : endpoint->services_) builder.RegisterService(service.get());
  for (grpc::Service* service : options.services) builder.RegisterService(service);
  // Each call has a thread. Past this many, gRPC answers RESOURCE_EXHAUSTED.
  constexpr int kMostThreads = 512;
  builder.SetResourceQuota(grpc::ResourceQuota().SetMaxThreads(kMostThreads));
  if (!options.address.empty()) {
    // By default a second daemon would share the port, and get some of its calls.
    builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
    builder.AddListeningPort(options.address, options.credentials);
  }
  endpoint->server_ = builder.BuildAndStart();
  if (endpoint->server_ == nullptr) {
    return absl::UnavailableError("cannot listen on " + options.address +
                                  ": it is in use, or is not HOST:PORT of this host");
  }
  return endpoint;
}

Endpoint::~Endpoint() {
  health_->Stop();
  if (server_) server_->Shutdown(std::chrono::system_clock::now() + std::chrono::seconds(1));
}

void Endpoint::Adopt(model::UniqueFd connection) {
  grpc::AddInsecureChannelFromFd(server_.get(), connection.Release());
}

}  // namespace ringside::api
