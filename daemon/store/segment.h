// A segment holds series of one scope and kind over one period, as blocks that never change. Writes
// add segments, and merging replaces several by one.
//
// I1: a scope's totals are its kPast and kOpenDay segments.
// I2: from days_from_ns on, each day is its kOpenDay and kClosedDay segments.
// I3: from buckets_from_ns on, every occurrence is in one bucket, or counted in its `untimed`.
// I4: no bucket crosses midnight.
#pragma once

#include <absl/functional/function_ref.h>

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "daemon/store/block.h"
#include "daemon/store/connection.h"

namespace ringside::store {

// Stored as numbers. The first three are buckets.
enum class Layer : uint8_t { kSeconds, kMinutes, kHours, kClosedDay, kOpenDay, kPast };

// How many names of each kind a bucket keeps.
inline constexpr int64_t kHeavyNames = 1000;

struct Segment {
  int64_t scope = 0;
  std::string kind;
  Layer layer = Layer::kPast;
  int64_t start_ns = 0;
  int64_t end_ns = 0;
  // The bucket lacks light series, and with them `untimed` occurrences.
  bool thinned = false;
  uint64_t untimed = 0;

  // WriteSegment sets the rest.
  int64_t id = 0;
  int64_t blocks = 0;
  int64_t bytes = 0;
  int64_t names = 0;
  bool has_permanent = false;

  int64_t BlockId(int64_t place) const { return (id << 24) + place; }
};

// A scope's segments of one kind and layer that start in [from_ns, to_ns), appended to `found`.
void FindSegments(Connection& connection, int64_t scope, const std::string& kind, Layer layer,
                  int64_t from_ns, int64_t to_ns, std::vector<Segment>& found);
// Those of I1.
std::vector<Segment> FindTotals(Connection& connection, int64_t scope, const std::string& kind);

// With kHeads, an aggregate is only as complete as BlockReader::head.
enum class Detail : uint8_t { kHeads, kWhole };
using SeriesVisitor = absl::FunctionRef<void(const Series&)>;
// Visits distinct series in the order of blocks, as often as it is called.
using SeriesSource = std::function<void(Detail, SeriesVisitor)>;

// Holds one block of each segment at a time.
SeriesSource Merged(Connection& connection, std::vector<Segment> segments);

// Passes the series of the kHeavyNames names with the greatest sums to `heavy`, others to `light`.
void SplitByWeight(const SeriesSource& source, SeriesVisitor heavy, SeriesVisitor light);

// Each adds a segment in the place that `segment` describes.
Segment WriteSegment(Connection& connection, Segment segment, const SeriesSource& source);
void WriteHeavySegment(Connection& connection, Segment segment, const SeriesSource& source);
void CopySegment(Connection& connection, const Segment& original, Segment segment);

void MoveSegment(Connection& connection, const Segment& segment);
void DeleteSegments(Connection& connection, const std::vector<Segment>& segments);

// Merges segments of one scope, kind, layer and period once there are too many to read quickly.
void Compact(Connection& connection, const Segment& like);

}  // namespace ringside::store
