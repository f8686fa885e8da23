#include "daemon/api/certificate.h"

#include <grpc/grpc_security_constants.h>
#include <grpcpp/server_context.h>

#include "daemon/model/status_macros.h"

namespace ringside::api {
namespace {

struct Holder {
  std::string role;
  std::string name;
};

absl::StatusOr<Holder> HolderOf(const grpc::ServerContext& call) {
  const auto context = call.auth_context();
  const auto names = context ? context->FindPropertyValues(GRPC_X509_CN_PROPERTY_NAME)
                             : std::vector<grpc::string_ref>();
  const std::string name = names.size() == 1 ? std::string(names[0].begin(), names[0].end()) : "";
  if (name.empty() || name.ends_with(':')) {
    return absl::UnauthenticatedError("the certificate's common name names nobody");
  }
  const size_t colon = name.find(':');
  if (colon == std::string::npos) return Holder{"host", name};
  return Holder{name.substr(0, colon), name.substr(colon + 1)};
}

}  // namespace

absl::StatusOr<model::Caller> ReaderOfCertificate(const grpc::ServerContext& call) {
  RINGSIDE_ASSIGN_OR_RETURN(const Holder holder, HolderOf(call));
  if (holder.role == "user") return model::Caller{holder.name};
  // No user name has a colon, so whatever this reader writes cannot pass for a user's.
  if (holder.role == "fleet") return model::Caller{"fleet:" + holder.name, true};
  return absl::PermissionDeniedError("the certificate of " + holder.role + " " + holder.name +
                                     " may not read: that takes user:NAME or fleet:NAME");
}

absl::StatusOr<std::string> HostOfCertificate(const grpc::ServerContext& call) {
  RINGSIDE_ASSIGN_OR_RETURN(const Holder holder, HolderOf(call));
  if (holder.role == "host") return holder.name;
  return absl::PermissionDeniedError("the certificate of " + holder.role + " " + holder.name +
                                     " may not forward: that takes host:NAME");
}

}  // namespace ringside::api
