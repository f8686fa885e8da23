// Pushes cumulative metrics over OTLP/gRPC. A failed push loses nothing: the next has all of it.
#pragma once

#include <string>

#include "daemon/export/metric.h"
#include "daemon/export/pusher.h"

namespace ringside::exporting {

Pusher::Round OtlpRound(std::string host, std::string version, Gather gather);

}  // namespace ringside::exporting
