#include "daemon/store/segment.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <numeric>

namespace ringside::store {
namespace {

// Small enough that a few names load little else, large enough to hide the cost of a SQL row.
constexpr size_t kBlockBytes = 32 << 10;
// A query reads up to this many segments for one period; a write merges when there are more.
constexpr size_t kMaxSegments = 3;
// A segment this many times as large as all the others is left out of their merger.
constexpr int64_t kLopsided = 4;

// The selection that ReadSegments takes.
#define RINGSIDE_SELECT_SEGMENTS                                                           \
  "SELECT layer, start_ns, end_ns, thinned, untimed, id, blocks, bytes, names, permanent " \
  "FROM segments WHERE scope = ? AND kind = ? "

void ReadSegments(Results rows, int64_t scope, const std::string& kind,
                  std::vector<Segment>& found) {
  while (rows.Next()) {
    found.push_back({scope, kind, static_cast<Layer>(rows.Int(0)), rows.Int(1), rows.Int(2),
                     rows.Int(3) != 0, static_cast<uint64_t>(rows.Int(4)), rows.Int(5), rows.Int(6),
                     rows.Int(7), rows.Int(8), rows.Int(9) != 0});
  }
}

int64_t NextSegmentId(Connection& connection) {
  return connection.Int("SELECT max(id) FROM segments") + 1;
}

void InsertSegment(Connection& connection, const Segment& segment) {
  connection.Run("INSERT INTO segments VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", segment.id,
                 segment.scope, segment.kind, segment.layer, segment.start_ns, segment.end_ns,
                 segment.blocks, segment.bytes, segment.names, segment.has_permanent,
                 segment.thinned, segment.untimed);
}

// `source` may change what `segment` says of light series.
void WriteInto(Connection& connection, Segment& segment, const SeriesSource& source) {
  segment.id = NextSegmentId(connection);
  segment.blocks = segment.bytes = segment.names = 0;
  segment.has_permanent = false;
  BlockBuilder block;
  const auto store = [&] {
    segment.bytes += block.Store(connection, segment.BlockId(segment.blocks++));
  };
  source(Detail::kWhole, [&](const Series& series) {
    if (segment.names == 0 || series.name != block.last_name()) ++segment.names;
    segment.has_permanent |= series.permanent;
    block.Add(series);
    if (block.size_bytes() >= kBlockBytes) store();
  });
  if (block.size_bytes() > 0) store();
  InsertSegment(connection, segment);
}

// Walks one segment's series.
struct SegmentCursor {
  SegmentCursor(Connection& connection, const Segment& segment)
      : segment(segment), block(connection) {}

  bool Next() {
    while (!block.Next()) {
      if (next_block == segment.blocks) return false;
      block.Load(segment.BlockId(next_block++));
    }
    return true;
  }

  const Segment& segment;
  BlockReader block;
  int64_t next_block = 0;
};

bool ComesLater(const SegmentCursor* a, const SegmentCursor* b) {
  const int order = a->block.name().compare(b->block.name());
  return order != 0 ? order > 0 : a->block.variant() > b->block.variant();
}

void VisitMerged(Connection& connection, const std::vector<Segment>& segments, Detail detail,
                 SeriesVisitor visit) {
  std::deque<SegmentCursor> cursors;
  std::vector<SegmentCursor*> heap;
  // The cursors that stand on the least series.
  std::vector<SegmentCursor*> least;
  least.reserve(segments.size());
  for (const Segment& segment : segments) {
    least.push_back(&cursors.emplace_back(connection, segment));
  }
  model::Aggregate merged;
  while (true) {
    for (SegmentCursor* cursor : least) {
      if (!cursor->Next()) continue;
      heap.push_back(cursor);
      std::ranges::push_heap(heap, ComesLater);
    }
    least.clear();
    if (heap.empty()) return;
    while (least.empty() || (!heap.empty() && !ComesLater(heap.front(), least.front()))) {
      std::ranges::pop_heap(heap, ComesLater);
      least.push_back(heap.back());
      heap.pop_back();
    }

    Series series{least.front()->block.name(), least.front()->block.variant()};
    for (SegmentCursor* cursor : least) {
      BlockReader& block = cursor->block;
      series.permanent |= block.permanent();
      series.host_only |= block.host_only();
      const model::Aggregate& part = detail == Detail::kWhole ? block.Whole() : block.head();
      if (series.aggregate == nullptr) {
        series.aggregate = &part;
        continue;
      }
      if (series.aggregate != &merged) merged = *std::exchange(series.aggregate, &merged);
      merged.Merge(part);
    }
    visit(series);
  }
}

// Calls `visit` with each series and the number of names that come before its own.
void VisitNumbered(const SeriesSource& source, Detail detail,
                   absl::FunctionRef<void(size_t, const Series&)> visit) {
  size_t names = 0;
  std::string name;
  source(detail, [&](const Series& series) {
    if (names == 0 || series.name != name) {
      name = series.name;
      ++names;
    }
    visit(names - 1, series);
  });
}

}  // namespace

void FindSegments(Connection& connection, int64_t scope, const std::string& kind, Layer layer,
                  int64_t from_ns, int64_t to_ns, std::vector<Segment>& found) {
  ReadSegments(
      connection.Select(RINGSIDE_SELECT_SEGMENTS "AND layer = ? AND start_ns >= ? AND start_ns < ?",
                        scope, kind, layer, from_ns, to_ns),
      scope, kind, found);
}

std::vector<Segment> FindTotals(Connection& connection, int64_t scope, const std::string& kind) {
  std::vector<Segment> found;
  ReadSegments(
      connection.Select(RINGSIDE_SELECT_SEGMENTS "AND layer >= ?", scope, kind, Layer::kOpenDay),
      scope, kind, found);
  return found;
}

SeriesSource Merged(Connection& connection, std::vector<Segment> segments) {
  return [&connection, segments = std::move(segments)](Detail detail, SeriesVisitor visit) {
    VisitMerged(connection, segments, detail, visit);
  };
}

void SplitByWeight(const SeriesSource& source, SeriesVisitor heavy, SeriesVisitor light) {
  // A name weighs as its heaviest series. Counts decide between those that have no sums.
  std::vector<std::pair<double, uint64_t>> weights;
  VisitNumbered(source, Detail::kHeads, [&](size_t name, const Series& series) {
    weights.resize(name + 1);
    weights[name] = {std::fmax(weights[name].first, std::abs(series.aggregate->sum.rounded)),
                     std::max(weights[name].second, series.aggregate->count)};
  });
  std::vector<size_t> order(weights.size());
  std::iota(order.begin(), order.end(), 0);
  const auto cut = order.begin() + std::min(kHeavyNames, std::ssize(order));
  std::ranges::nth_element(order, cut, [&](size_t a, size_t b) {
    return std::tie(weights[b], a) < std::tie(weights[a], b);
  });
  std::vector<bool> is_heavy(weights.size());
  for (auto name = order.begin(); name != cut; ++name) is_heavy[*name] = true;
  VisitNumbered(source, Detail::kWhole, [&](size_t name, const Series& series) {
    (is_heavy[name] ? heavy : light)(series);
  });
}

Segment WriteSegment(Connection& connection, Segment segment, const SeriesSource& source) {
  WriteInto(connection, segment, source);
  return segment;
}

void WriteHeavySegment(Connection& connection, Segment segment, const SeriesSource& source) {
  // A name's measures count the same occurrences, so only the greatest count is taken.
  std::string name;
  uint64_t counted = 0;
  const auto leave_out = [&](const Series& series) {
    if (series.name != name) {
      name = series.name;
      counted = 0;
    }
    segment.thinned = true;
    if (series.aggregate->count <= counted) return;
    segment.untimed += series.aggregate->count - std::exchange(counted, series.aggregate->count);
  };
  WriteInto(connection, segment,
            [&](Detail, SeriesVisitor visit) { SplitByWeight(source, visit, leave_out); });
}

void CopySegment(Connection& connection, const Segment& original, Segment segment) {
  segment.id = NextSegmentId(connection);
  segment.blocks = original.blocks;
  segment.bytes = original.bytes;
  segment.names = original.names;
  segment.has_permanent = original.has_permanent;
  for (int64_t place = 0; place < original.blocks; ++place) {
    connection.Run("INSERT INTO blocks SELECT ?, last_name, heads, tails FROM blocks WHERE id = ?",
                   segment.BlockId(place), original.BlockId(place));
  }
  InsertSegment(connection, segment);
}

void MoveSegment(Connection& connection, const Segment& segment) {
  connection.Run("UPDATE segments SET layer = ?, start_ns = ?, end_ns = ? WHERE id = ?",
                 segment.layer, segment.start_ns, segment.end_ns, segment.id);
}

void DeleteSegments(Connection& connection, const std::vector<Segment>& segments) {
  for (const Segment& segment : segments) {
    connection.Run("DELETE FROM segments WHERE id = ?", segment.id);
  }
}

void Compact(Connection& connection, const Segment& like) {
  std::vector<Segment> segments;
  FindSegments(connection, like.scope, like.kind, like.layer, like.start_ns, like.start_ns + 1,
               segments);
  if (segments.size() <= kMaxSegments) return;
  std::ranges::sort(segments, {}, &Segment::bytes);
  int64_t others_bytes = -segments.back().bytes;
  for (const Segment& segment : segments) others_bytes += segment.bytes;
  if (segments.back().bytes > kLopsided * others_bytes) segments.pop_back();
  WriteSegment(connection, like, Merged(connection, segments));
  DeleteSegments(connection, segments);
}

}  // namespace ringside::store
