#include "daemon/store/writer.h"

#include <absl/time/clock.h>

#include <algorithm>
#include <map>

#include "daemon/model/text.h"
#include "daemon/store/periods.h"
#include "daemon/store/schema.h"
#include "daemon/store/segment.h"
#include "daemon/store/sorted_series.h"

namespace ringside::store {
namespace {

// Makes the period of `bucket` the finest that holds both times, which are in one day (I4).
void FitBucket(int64_t since_ns, int64_t time_ns, Segment& bucket) {
  int64_t width_ns = kHourNs;
  bucket.layer = Layer::kHours;
  for (const auto& [layer, finer_ns] :
       {std::pair(Layer::kMinutes, kMinuteNs), std::pair(Layer::kSeconds, kBucketNs)}) {
    if (since_ns < StartOf(time_ns, finer_ns)) break;
    bucket.layer = layer;
    width_ns = finer_ns;
  }
  bucket.start_ns = StartOf(since_ns, width_ns);
  bucket.end_ns = EndOf(time_ns, width_ns);
}

// Only the newest day stays open, so that totals are a few segments however long the run (I1).
// Most runs end on their first day, and so never store a series twice.
void CloseOldDays(Connection& connection, std::vector<Segment>& open) {
  const int64_t newest_ns = std::ranges::max(open, {}, &Segment::start_ns).start_ns;
  for (Segment& day : open) {
    if (day.start_ns == newest_ns) continue;
    const Segment past{day.scope, day.kind, Layer::kPast};
    CopySegment(connection, day, past);
    Compact(connection, past);
    day.layer = Layer::kClosedDay;
    MoveSegment(connection, day);
  }
  // A backlog or an import may add to a day that was closed before.
  for (const Segment& day : open) {
    if (day.layer == Layer::kClosedDay) Compact(connection, day);
  }
  std::erase_if(open, [](const Segment& day) { return day.layer != Layer::kOpenDay; });
}

}  // namespace

int64_t TouchScope(Connection& connection, const StoredScope& stored) {
  const model::Scope& scope = stored.scope;
  return connection.Int(
      "INSERT INTO scopes (owner, host, job, run, rank, remains, first_ns, last_ns, written_ns) "
      "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET "
      "first_ns = min(first_ns, excluded.first_ns), last_ns = max(last_ns, excluded.last_ns), "
      "written_ns = max(written_ns, excluded.written_ns) RETURNING id",
      scope.owner, scope.host, scope.job, scope.run, scope.rank ? int64_t{*scope.rank} : kNoRank,
      stored.remains, stored.first_ns, stored.last_ns, stored.written_ns);
}

absl::Status Writer::Transact(Database& database, Work work) {
  const auto attempt = [&](bool merges) {
    return database.Write([&](Connection& connection) {
      Writer writer(connection, merges);
      work(connection, writer);
    });
  };
  const absl::Status status = attempt(true);
  return absl::IsDataLoss(status) ? attempt(false) : status;
}

Writer::Writer(Connection& connection, bool merges)
    : connection_(connection),
      merges_(merges),
      now_ns_(absl::GetCurrentTimeNanos()),
      forwarding_(ForwardingOf(connection)) {}

int64_t Writer::Add(const model::Update& update, int64_t since_ns) {
  const int64_t time_ns = ClampTime(update.time_ns);
  since_ns = std::clamp(since_ns, StartOf(time_ns, kDayNs), time_ns);
  const int64_t scope = TouchScope(
      connection_,
      {.scope = update.scope, .first_ns = since_ns, .last_ns = time_ns, .written_ns = now_ns_});
  AddRows(scope, update, since_ns);
  for (const model::Definition& definition : update.definitions) {
    AddDefinition(scope, update.scope.owner, definition);
  }
  for (const model::State& state : update.states) AddState(scope, update, state);
  Enqueue(connection_, update, {.mode = forwarding_, .since_ns = since_ns, .queued_ns = now_ns_});
  return scope;
}

void Writer::AddRows(int64_t scope, const model::Update& update, int64_t since_ns) {
  std::map<std::string_view, std::vector<const model::Row*>> kinds;
  for (const model::Row& row : update.rows) kinds[row.kind].push_back(&row);
  const int64_t time_ns = ClampTime(update.time_ns);
  for (const auto& [kind, rows] : kinds) {
    const SeriesSource source = SortedSeries(rows);
    const Segment day = WriteSegment(connection_,
                                     {scope, std::string(kind), Layer::kOpenDay,
                                      StartOf(time_ns, kDayNs), EndOf(time_ns, kDayNs)},
                                     source);
    Segment bucket{scope, day.kind};
    FitBucket(since_ns, time_ns, bucket);
    if (day.names <= kHeavyNames) {
      CopySegment(connection_, day, bucket);
    } else {
      WriteHeavySegment(connection_, bucket, source);
    }
    if (merges_) Tidy(scope, day.kind);
  }
}

void Writer::Tidy(int64_t scope, const std::string& kind) {
  std::vector<Segment> open;
  FindSegments(connection_, scope, kind, Layer::kOpenDay, 0, INT64_MAX, open);
  if (open.size() <= 1) return;
  CloseOldDays(connection_, open);
  Compact(connection_, open.front());
}

void Writer::AddDefinition(int64_t scope, const std::string& owner,
                           const model::Definition& definition) {
  if (connection_.Int("SELECT 1 FROM definition_uses WHERE scope = ? AND hash = ?", scope,
                      definition.hash) != 0) {
    return;
  }
  // Shared by our own digest, so that a false hash from one host cannot replace another's content.
  const std::string digest = model::HashOf(definition.content);
  int64_t id =
      connection_.Int("SELECT id FROM definitions WHERE owner = ? AND digest = ?", owner, digest);
  if (id == 0) {
    id = connection_.Int("INSERT INTO definitions VALUES (NULL, ?, ?, ?) RETURNING id", owner,
                         digest, Blob{definition.content});
  }
  connection_.Run("INSERT INTO definition_uses VALUES (?, ?, ?, ?)", scope, definition.hash, id,
                  definition.host_only);
}

void Writer::AddState(int64_t scope, const model::Update& update, const model::State& state) {
  const model::Scope& names = update.scope;
  // A state from the future was written before a clock was set back, and so is the older one.
  connection_.Run(
      "DELETE FROM states WHERE owner = ? AND host = ? AND kind = ? AND key = ? "
      "AND (time_ns <= ? OR time_ns > ?)",
      names.owner, names.host, state.kind, Blob{state.key}, update.time_ns, now_ns_);
  if (state.content.empty()) return;
  connection_.Run("INSERT OR IGNORE INTO states VALUES (?, ?, ?, ?, ?, ?, ?, ?)", names.owner,
                  names.host, state.kind, Blob{state.key}, scope, update.time_ns, state.host_only,
                  Blob{state.content});
}

}  // namespace ringside::store
