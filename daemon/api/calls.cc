#include "daemon/api/calls.h"

#include <absl/time/clock.h>

#include "daemon/ingest/ingestor.h"
#include "daemon/model/status_macros.h"
#include "daemon/store/store.h"

namespace ringside::api {

grpc::Status ToGrpc(const absl::Status& status) {
  return {static_cast<grpc::StatusCode>(status.code()), std::string(status.message())};
}

absl::Status Drain(const Backend& backend) {
  constexpr std::chrono::seconds kPatience(30);
  return backend.ingestor->Sync(kPatience);
}

absl::Status WithContext(const Backend& backend, const model::Caller& caller,
                         const v1::Selection& selection, ContextUse use) {
  RINGSIDE_ASSIGN_OR_RETURN(const store::Snapshot snapshot, backend.store->Read(caller));
  RINGSIDE_ASSIGN_OR_RETURN(
      const analysis::Context context,
      analysis::Context::Resolve(snapshot, selection,
                                 {.host = backend.host, .now_ns = absl::GetCurrentTimeNanos()}));
  return use(context);
}

absl::Status WithLatest(const Backend& backend, const model::Caller& caller,
                        const v1::Filter& filter, ContextUse use) {
  Drain(backend).IgnoreError();
  v1::Selection selection;
  *selection.mutable_filter() = filter;
  return WithContext(backend, caller, selection, use);
}

}  // namespace ringside::api
