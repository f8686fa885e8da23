// The steps that the services' calls have in common.
#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/status.h>
#include <grpcpp/support/status.h>

#include "daemon/analysis/context.h"
#include "daemon/api/server.h"
#include "ringside/v1/common.pb.h"

namespace ringside::api {

grpc::Status ToGrpc(const absl::Status& status);

// Brings all that was recorded so far into the store and the recorder.
absl::Status Drain(const Backend& backend);

using ContextUse = absl::FunctionRef<absl::Status(const analysis::Context&)>;

// Calls `use` with what the selection finds in the store for the caller.
absl::Status WithContext(const Backend& backend, const model::Caller& caller,
                         const v1::Selection& selection, ContextUse use);
// The same for a call that is no query. It drains first, and goes on with what is stored if it
// must.
absl::Status WithLatest(const Backend& backend, const model::Caller& caller,
                        const v1::Filter& filter, ContextUse use);

}  // namespace ringside::api
