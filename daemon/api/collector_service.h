// ringside.v1.Collector: takes the batches that other daemons forward.
#pragma once

#include <memory>

namespace grpc {
class Service;
}
namespace ringside::store {
class Store;
}

namespace ringside::api {

// With `by_certificate`, a host speaks only for the name in its certificate. Without, for any.
std::shared_ptr<grpc::Service> MakeCollectorService(store::Store& store, bool by_certificate);

}  // namespace ringside::api
