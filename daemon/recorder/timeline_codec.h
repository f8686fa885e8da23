// Timelines as the content of a model::State.
#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <string>

#include "daemon/recorder/timeline.h"

namespace ringside::recorder {

// Leaves out the events that ended before `since_ns`, and the names that nothing uses.
std::string EncodeTimeline(const Timeline& timeline, int64_t since_ns);

// Trusts nothing, since another host may have sent it. The scope is the state's to tell.
absl::StatusOr<Timeline> DecodeTimeline(const std::string& content);

}  // namespace ringside::recorder
