// ringside.v1.Control.
#pragma once

#include <memory>

#include "daemon/api/shared.h"

namespace ringside::api {

// Callers over the network may read, but not switch recording off.
std::unique_ptr<grpc::Service> MakeControlService(Shared& shared, Identify identify, bool local);

}  // namespace ringside::api
