// The model's numbers as parts of an answer.
#pragma once

#include <cstdint>
#include <string>

#include "daemon/model/aggregate.h"

namespace google::protobuf {
class Timestamp;
}
namespace ringside::v1 {
class TimeStats;
class ValueStats;
}  // namespace ringside::v1

namespace ringside::analysis {

void FillTime(const model::Aggregate& aggregate, bool histogram, v1::TimeStats& time);
void FillValue(const model::Aggregate& aggregate, bool histogram, v1::ValueStats& value);

// Nanoseconds since the Unix epoch. Times that they cannot express are clamped.
void SetTimestamp(int64_t time_ns, google::protobuf::Timestamp& timestamp);
int64_t NanosOf(const google::protobuf::Timestamp& timestamp);

// For sentences: such as "12.3 ms", "41%" and "3 runs".
std::string DurationText(double nanoseconds);
std::string PercentText(double share);
std::string CountText(uint64_t count, const std::string& singular);

}  // namespace ringside::analysis
