// The phases of a step: the names of rows of kind kStep and measure kPerStep. They are stored.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace ringside::model {

// They add up to the step, except that a collective which runs during backward counts in both.
enum Phase : uint8_t { kData, kForward, kBackward, kOptimizer, kCollectives, kOther, kPhaseCount };

// In the order in which a step passes through them.
inline constexpr std::array<std::string_view, kPhaseCount> kPhaseNames = {
    "data", "forward", "backward", "optimizer", "collectives", "other"};

}  // namespace ringside::model
