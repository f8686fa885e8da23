// Records the graphs in what lazy tensors append to LTC_SAVE_TENSORS_FILE.
#pragma once

#include <string_view>

namespace ringside::torch {

void RecordLazyGraphs(std::string_view dump);

}  // namespace ringside::torch
