// The words that the reducers in `stats` and the views in `analysis` agree on for the basic kinds.
// Richer kinds, such as DAGs, graphs and GPU work, have a header of their own. They are stored:
// changing one needs a migration.
#pragma once

namespace ringside::model {

namespace kind {

// kTime for each name, with the totals kSelf and kGpu, kPerStep and kSelfPerStep. Attribute:
// kOrigin.
inline constexpr char kSpan[] = "span";
// kValue for each name.
inline constexpr char kValue[] = "value";
// kTime, kGpu, kUsual and kUsualSampled under the name kStepName; kPerStep under the name of each
// phase.
inline constexpr char kStep[] = "step";
inline constexpr char kStepName[] = "step";
// kProcesses and kCalls for each name, and kVariant with the metadata as attributes. Permanent.
inline constexpr char kUsage[] = "usage";
// kCount of what is missing and has no row to count in. The name is the reason, as a sentence for
// users; kAffects is the kind that lacks it, or absent if any may. See Aggregate::missing.
inline constexpr char kLoss[] = "loss";
// A state for each process, keyed by Process::id. The content is a ringside.v1.Process.
inline constexpr char kProcess[] = "process";

}  // namespace kind

namespace measure {

inline constexpr char kTime[] = "time";
inline constexpr char kSelf[] = "self";
inline constexpr char kGpu[] = "gpu";
// One occurrence for each step: the time that the name took in it.
inline constexpr char kPerStep[] = "per_step";
// The same outside its children. Like kPerStep of a sampled origin, only from sampled steps.
inline constexpr char kSelfPerStep[] = "self_per_step";
// The durations of the steps that spans' kPerStep looked at, and of the sampled ones among them.
// A name has no occurrence for a step in which it did not end.
inline constexpr char kUsual[] = "usual";
inline constexpr char kUsualSampled[] = "usual_sampled";
inline constexpr char kValue[] = "value";
// One occurrence for each process that used the name.
inline constexpr char kProcesses[] = "processes";
inline constexpr char kCalls[] = "calls";
inline constexpr char kVariant[] = "variant";
inline constexpr char kCount[] = "count";

}  // namespace measure

namespace attribute {

// OriginName of the hook that recorded it; absent for what the user wrote.
inline constexpr char kOrigin[] = "origin";
inline constexpr char kAffects[] = "affects";

}  // namespace attribute

}  // namespace ringside::model
