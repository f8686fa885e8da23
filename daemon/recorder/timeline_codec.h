// Timelines as the content of a model::State.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "daemon/recorder/timeline.h"

namespace ringside::recorder {

// Leaves out the events that ended before `since_ns`, and the names that nothing uses.
std::string EncodeTimeline(const Timeline& timeline, int64_t since_ns);

// Trusts nothing, since another host may have sent it: empty if it is damaged.
std::optional<Timeline> DecodeTimeline(const std::string& content, const model::Scope& scope);

// For the coverage of an answer that had to leave one out.
inline constexpr char kDamagedTimeline[] = "A stored timeline is damaged, and was left out.";

}  // namespace ringside::recorder
