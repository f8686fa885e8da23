// ringside.v1.Files.
#pragma once

#include <memory>

#include "daemon/api/shared.h"

namespace ringside::api {

std::unique_ptr<grpc::Service> MakeFilesService(Shared& shared, Identify identify);

}  // namespace ringside::api
