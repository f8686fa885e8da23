// The names of operators and scopes: their ids, and the way back.
#pragma once

#include <ringside/hooks.h>

#include <string_view>

namespace ringside::torch {

// The id of a span's name. An operator's first time also counts as its first use.
ringside_id Intern(std::string_view name, ringside_origin origin);

// Empty for 0.
std::string_view TextOf(ringside_id id);

}  // namespace ringside::torch
