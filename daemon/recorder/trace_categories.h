// The categories of an exported trace's events that are no spans, which `import` must know again.
// A span's category is its OriginName.
#pragma once

namespace ringside::recorder::category {

inline constexpr char kStep[] = "ringside.step";
inline constexpr char kDag[] = "ringside.dag";
// The moment at which a thread launched GPU work.
inline constexpr char kLaunch[] = "ringside.launch";
// As Kineto has them.
inline constexpr char kKernel[] = "kernel";
inline constexpr char kCopy[] = "gpu_memcpy";
inline constexpr char kMemset[] = "gpu_memset";

}  // namespace ringside::recorder::category
