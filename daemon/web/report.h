// What `ringside report` writes.
#pragma once

#include <cstdint>
#include <string>

#include "daemon/web/panels.h"

namespace ringside::web {

// The page, with the answers for the latest `run_count` runs that the backend's filter matches.
std::string Report(const Backend& backend, uint32_t run_count);

}  // namespace ringside::web
