// ringside.v1.Query: finds the caller, drains, calls the view and pages its answer.
#pragma once

#include <absl/status/statusor.h>

#include "daemon/api/calls.h"
#include "daemon/api/shared.h"
#include "daemon/api/turns.h"
#include "ringside/v1/query.grpc.pb.h"

namespace ringside::api {

class QueryService final : public v1::Query::Service {
 public:
  QueryService(Shared& shared, Identify identify);

  grpc::Status Runs(grpc::ServerContext* call, const v1::RunsRequest* request,
                    v1::RunsResponse* response) override;
  grpc::Status Processes(grpc::ServerContext* call, const v1::ProcessesRequest* request,
                         v1::ProcessesResponse* response) override;
  grpc::Status Usage(grpc::ServerContext* call, const v1::UsageRequest* request,
                     v1::UsageResponse* response) override;
  grpc::Status Spans(grpc::ServerContext* call, const v1::SpansRequest* request,
                     v1::SpansResponse* response) override;
  grpc::Status Values(grpc::ServerContext* call, const v1::ValuesRequest* request,
                      v1::ValuesResponse* response) override;
  grpc::Status Steps(grpc::ServerContext* call, const v1::StepsRequest* request,
                     v1::StepsResponse* response) override;
  grpc::Status Kernels(grpc::ServerContext* call, const v1::KernelsRequest* request,
                       v1::KernelsResponse* response) override;
  grpc::Status Dags(grpc::ServerContext* call, const v1::DagsRequest* request,
                    v1::DagsResponse* response) override;
  grpc::Status Graphs(grpc::ServerContext* call, const v1::GraphsRequest* request,
                      v1::GraphsResponse* response) override;
  grpc::Status Slowest(grpc::ServerContext* call, const v1::SlowestRequest* request,
                       v1::SlowestResponse* response) override;
  grpc::Status Ranks(grpc::ServerContext* call, const v1::RanksRequest* request,
                     v1::RanksResponse* response) override;
  grpc::Status Diff(grpc::ServerContext* call, const v1::DiffRequest* request,
                    v1::DiffResponse* response) override;
  grpc::Status Status(grpc::ServerContext* call, const v1::StatusRequest* request,
                      v1::StatusResponse* response) override;
  grpc::Status Doctor(grpc::ServerContext* call, const v1::DoctorRequest* request,
                      v1::DoctorResponse* response) override;
  grpc::Status Findings(grpc::ServerContext* call, const v1::FindingsRequest* request,
                        v1::FindingsResponse* response) override;

 private:
  // The whole of a method whose answer is a view: `view(context, request, response)`.
  template <typename Request, typename Response, typename Function>
  grpc::Status Answer(grpc::ServerContext* call, const Request* request, Response* response,
                      Function view) {
    return ToGrpc(Serve(*call, request->selection(), *response,
                        [&](const auto& context) { return view(context, *request, *response); }));
  }

  absl::Status Serve(const grpc::ServerContext& call, const v1::Selection& selection,
                     google::protobuf::Message& response, ContextUse view);

  // If `failure` is the store's, says what can be said without it. Else returns `failure`.
  absl::Status DescribeDespite(const absl::Status& failure, const grpc::ServerContext& call,
                               v1::StatusResponse& status) const;

  Shared& shared_;
  const Backend& backend_;
  // Every method begins with this.
  const Identify identify_;
  Turns turns_;
};

}  // namespace ringside::api
