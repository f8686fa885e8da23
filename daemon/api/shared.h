// What the services of all endpoints have in common.
#pragma once

#include <cstdint>
#include <string>

#include "daemon/api/pager.h"
#include "daemon/api/server.h"

namespace ringside::api {

struct Shared {
  Backend backend;
  int64_t started_ns = 0;
  std::string tcp_address;
  Pager pager;
};

}  // namespace ringside::api
