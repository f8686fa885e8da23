// What the services of all endpoints have in common.
#pragma once

#include <atomic>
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
  // Tells calls that would go on for long to come to an end.
  std::atomic<bool> stopping = false;
};

}  // namespace ringside::api
