#include "daemon/store/retention.h"

#include <algorithm>
#include <map>

#include "daemon/model/kinds.h"
#include "daemon/store/periods.h"
#include "daemon/store/sorted_series.h"
#include "daemon/store/store.h"
#include "daemon/store/writer.h"
#include "ringside/v1/process.pb.h"

namespace ringside::store {
namespace {

// The bytes of the row `scopes`, but for its definitions. The constants stand for keys and indices.
#define RINGSIDE_SCOPE_BYTES                                             \
  "(200 + 2 * length(job || run) "                                       \
  "+ (SELECT total(bytes + 100) FROM segments WHERE scope = scopes.id) " \
  "+ (SELECT total(length(content) + 3 * length(key) + 100) FROM states WHERE scope = scopes.id))"

// A host may retry a batch after any outage, so its last number is kept far longer than its data.
constexpr int64_t kKeepSequencesNs = 400 * kDayNs;

constexpr char kEmptiedReason[] =
    "The store was full, and deleted earlier records of a run that was still going on.";

void CountLoss(Connection& connection, const std::string& owner, int64_t scopes, int64_t series) {
  connection.Run(
      "INSERT INTO quota_losses VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE "
      "SET deleted_scopes = deleted_scopes + ?2, merged_series = merged_series + ?3",
      owner, scopes, series);
}

// Merges into `bucket` what its own layer and the finer one have in its period.
void RollUpInto(Connection& connection, Segment bucket, Layer finer) {
  std::vector<Segment> parts;
  for (const Layer layer : {finer, bucket.layer}) {
    FindSegments(connection, bucket.scope, bucket.kind, layer, bucket.start_ns, bucket.end_ns,
                 parts);
  }
  if (parts.empty()) return;
  int64_t names = 0;
  for (const Segment& part : parts) {
    bucket.end_ns = std::max(bucket.end_ns, part.end_ns);
    bucket.thinned |= part.thinned;
    bucket.untimed += part.untimed;
    names += part.names;
  }
  if (parts.size() == 1) {
    bucket.id = parts[0].id;
    MoveSegment(connection, bucket);
    return;
  }
  if (names <= kHeavyNames) {
    WriteSegment(connection, bucket, Merged(connection, parts));
  } else {
    WriteHeavySegment(connection, bucket, Merged(connection, parts));
  }
  DeleteSegments(connection, parts);
}

Chores RollUp(Connection& connection, const Older& older, Layer finer, Layer coarser,
              int64_t width_ns) {
  Chores chores;
  for (Results rows = connection.Select(
           "SELECT DISTINCT scope, kind, start_ns - start_ns % ?1 FROM segments "
           "CROSS JOIN scopes ON scopes.id = scope "
           "WHERE layer = ?2 AND start_ns < ?3 AND (?4 IS NULL OR owner = ?4) ORDER BY 3",
           width_ns, finer, StartOf(ClampTime(older.before_ns), width_ns), older.owner);
       rows.Next();) {
    const Segment bucket{rows.Int(0), rows.Text(1), coarser, rows.Int(2), rows.Int(2) + width_ns};
    chores.emplace_back([=](Connection& writing) { RollUpInto(writing, bucket, finer); });
  }
  return chores;
}

// `note_sql` moves the scope's mark of I2 or I3. An import ages from the time when it was made.
Chores DropLayers(Connection& connection, const Older& older, Layer first, Layer last,
                  const char* note_sql) {
  Chores chores;
  for (Results rows = connection.Select(
           "SELECT scope, max(end_ns) FROM segments CROSS JOIN scopes ON scopes.id = scope "
           "WHERE layer IN (?1, (?1 + ?2) / 2, ?2) AND start_ns < ?3 "
           "AND end_ns + max(0, written_ns - last_ns) <= ?3 AND (?4 IS NULL OR owner = ?4) "
           "GROUP BY scope ORDER BY min(start_ns)",
           first, last, older.before_ns, older.owner);
       rows.Next();) {
    chores.emplace_back([=, scope = rows.Int(0), end_ns = rows.Int(1)](Connection& writing) {
      writing.Run("DELETE FROM segments WHERE scope = ? AND +layer BETWEEN ? AND ? AND end_ns <= ?",
                  scope, first, last, end_ns);
      writing.Run(note_sql, end_ns, scope);
    });
  }
  return chores;
}

std::vector<std::string> PermanentKinds(Connection& connection, int64_t scope) {
  std::vector<std::string> kinds;
  for (Results rows = connection.Select(
           "SELECT DISTINCT kind FROM segments WHERE scope = ? AND permanent", scope);
       rows.Next();) {
    kinds.push_back(rows.Text(0));
  }
  return kinds;
}

// The remains that the scope would leave, if it is still there and old enough.
std::optional<StoredScope> RemainsOf(Connection& connection, int64_t scope, int64_t before_ns) {
  Results row = connection.Select(
      "SELECT owner, host, job, first_ns, last_ns, written_ns FROM scopes "
      "WHERE id = ? AND written_ns < ?",
      scope, before_ns);
  if (!row.Next()) return std::nullopt;
  return StoredScope{
      0, {row.Text(0), row.Text(1), row.Text(2)}, row.Int(3), row.Int(4), row.Int(5), true};
}

bool SaysRunning(const std::string& state) {
  v1::Process process;
  return process.ParseFromString(state) && process.state() == "running";
}

// Whether any process of the scope's run is.
bool IsRunning(Connection& connection, int64_t scope) {
  for (Results rows = connection.Select(
           "SELECT content FROM scopes AS ours CROSS JOIN scopes AS peer USING (owner, job, run) "
           "CROSS JOIN states ON scope = peer.id WHERE ours.id = ? AND kind = ?",
           scope, std::string(model::kind::kProcess));
       rows.Next();) {
    if (SaysRunning(rows.Text(0))) return true;
  }
  return false;
}

// Leaves the running processes, the definitions, which are written only once, and a loss. Returns
// whether there were records to lose.
bool EmptyScope(Connection& connection, int64_t scope, int64_t last_ns) {
  const bool had_rows = connection.Int("SELECT 1 FROM segments WHERE scope = ? AND kind != ?",
                                       scope, std::string(model::kind::kLoss)) != 0;
  std::vector<int64_t> states;
  for (Results rows =
           connection.Select("SELECT rowid, iif(kind = ?, content, '') FROM states WHERE scope = ?",
                             std::string(model::kind::kProcess), scope);
       rows.Next();) {
    if (!SaysRunning(rows.Text(1))) states.push_back(rows.Int(0));
  }
  for (const int64_t state : states) connection.Run("DELETE FROM states WHERE rowid = ?", state);
  connection.Run("DELETE FROM definition_uses WHERE scope = ? AND host_only", scope);
  connection.Run("DELETE FROM segments WHERE scope = ?", scope);
  // A window that reaches back to what is gone widens to the totals, and so meets the loss.
  connection.Run("UPDATE scopes SET days_from_ns = max(days_from_ns, last_ns + 1) WHERE id = ?",
                 scope);
  model::Row loss{model::kind::kLoss, kEmptiedReason, model::measure::kCount};
  loss.aggregate.first_seen_ns = loss.aggregate.last_seen_ns = last_ns;
  const std::vector<const model::Row*> losses = {&loss};
  WriteSegment(connection, {scope, loss.kind, Layer::kPast}, SortedSeries(losses));
  return had_rows;
}

void DeleteScope(Connection& connection, int64_t scope, const Older& older, bool keep_permanent) {
  const std::optional<StoredScope> remains = RemainsOf(connection, scope, older.before_ns);
  if (!remains) return;
  for (const std::string& kind :
       keep_permanent ? PermanentKinds(connection, scope) : std::vector<std::string>()) {
    const SeriesSource totals = Merged(connection, FindTotals(connection, scope, kind));
    const Segment kept{TouchScope(connection, *remains), kind, Layer::kPast};
    WriteSegment(connection, kept, [&](Detail detail, SeriesVisitor visit) {
      totals(detail, [&](const Series& series) {
        if (series.permanent) visit(series);
      });
    });
    Compact(connection, kept);
  }
  if (older.owner && keep_permanent && IsRunning(connection, scope)) {
    if (EmptyScope(connection, scope, remains->last_ns)) CountLoss(connection, *older.owner, 1, 0);
    return;
  }
  connection.Run("DELETE FROM scopes WHERE id = ?", scope);
  if (older.owner) CountLoss(connection, *older.owner, 1, 0);
}

// `sql` takes the members of `older`, and lists ids.
Chores DeleteScopes(Connection& connection, const Older& older, bool keep_permanent,
                    const char* sql) {
  Chores chores;
  for (Results rows = connection.Select(sql, older.before_ns, older.owner); rows.Next();) {
    chores.emplace_back([=, scope = rows.Int(0)](Connection& writing) {
      DeleteScope(writing, scope, older, keep_permanent);
    });
  }
  return chores;
}

// Returns how many series were merged.
int64_t MergeNames(Connection& connection, const Segment& like, bool also_permanent) {
  std::vector<Segment> parts;
  FindSegments(connection, like.scope, like.kind, like.layer, like.start_ns, like.start_ns + 1,
               parts);
  if (parts.empty()) return 0;
  std::map<std::string, model::Row> others;
  int64_t merged = 0;
  WriteSegment(connection, like, [&](Detail, SeriesVisitor keep) {
    SplitByWeight(Merged(connection, parts), keep, [&](const Series& series) {
      if (series.permanent && !also_permanent) return keep(series);
      std::string variant;
      AppendVariant(MeasureOf(series.variant), {}, variant);
      model::Row& other = others[variant];
      other.aggregate.Merge(*series.aggregate);
      other.permanent |= series.permanent;
      ++merged;
    });
  });
  WriteSegment(connection, like, [&](Detail, SeriesVisitor visit) {
    for (const auto& [variant, other] : others) {
      visit({kOtherNames, variant, &other.aggregate, other.permanent});
    }
  });
  DeleteSegments(connection, parts);
  return merged;
}

Chores MergeNamesOfOwner(Connection& connection, const Older& older, bool also_permanent) {
  Chores chores;
  for (Results rows = connection.Select(
           "SELECT scope, kind, layer, start_ns, end_ns, owner FROM scopes "
           "JOIN segments ON scopes.id = scope WHERE owner = ? AND layer >= ? GROUP BY 1, 2, 3, 4 "
           "HAVING sum(names) > ? ORDER BY sum(bytes) DESC",
           older.owner, Layer::kOpenDay, kHeavyNames + 1);
       rows.Next();) {
    const Segment like{rows.Int(0), rows.Text(1), static_cast<Layer>(rows.Int(2)), rows.Int(3),
                       rows.Int(4)};
    chores.emplace_back([=, owner = rows.Text(5)](Connection& writing) {
      CountLoss(writing, owner, 0, MergeNames(writing, like, also_permanent));
    });
  }
  return chores;
}

std::vector<std::string> ExpiredCheckpoints(Connection& connection, int64_t before_ns) {
  std::vector<std::string> keys;
  for (Results rows =
           connection.Select("SELECT key FROM checkpoints WHERE written_ns < ?", before_ns);
       rows.Next();) {
    keys.push_back(rows.Text(0));
  }
  // Only the last hold up to a key can be on it, as no held prefix starts with another.
  std::erase_if(keys, [&](const std::string& key) {
    const std::string own_hold = std::string(kHoldPrefix) + key;
    Results hold = connection.Select(
        "SELECT key FROM checkpoints WHERE key > ? AND key <= ? ORDER BY key DESC LIMIT 1",
        Blob{kHoldPrefix}, Blob{own_hold});
    return key.starts_with(kHoldPrefix) || (hold.Next() && own_hold.starts_with(hold.View(0)));
  });
  return keys;
}

}  // namespace

std::vector<OwnerUse> UseByOwner(Connection& connection, const std::optional<std::string>& owner) {
  std::vector<OwnerUse> owners;
  for (Results rows = connection.Select(
           "SELECT owner, total(bytes), sum(deleted), sum(merged) FROM ("
           "SELECT owner, " RINGSIDE_SCOPE_BYTES " AS bytes, 0 AS deleted, 0 AS merged FROM scopes "
           "UNION ALL SELECT owner, length(content) + 200, 0, 0 FROM definitions "
           "UNION ALL SELECT owner, 0, deleted_scopes, merged_series FROM quota_losses) "
           "WHERE ?1 IS NULL OR owner = ?1 GROUP BY owner ORDER BY 2 DESC",
           owner);
       rows.Next();) {
    owners.push_back({rows.Text(0), rows.Int(1), rows.Int(2), rows.Int(3)});
  }
  return owners;
}

Chores RollUpSeconds(Connection& connection, const Older& older) {
  return RollUp(connection, older, Layer::kSeconds, Layer::kMinutes, kMinuteNs);
}

Chores RollUpMinutes(Connection& connection, const Older& older) {
  return RollUp(connection, older, Layer::kMinutes, Layer::kHours, kHourNs);
}

Chores DropBuckets(Connection& connection, const Older& older) {
  return DropLayers(connection, older, Layer::kSeconds, Layer::kHours,
                    "UPDATE scopes SET buckets_from_ns = max(buckets_from_ns, ?) WHERE id = ?");
}

Chores DropDays(Connection& connection, const Older& older) {
  return DropLayers(connection, older, Layer::kClosedDay, Layer::kClosedDay,
                    "UPDATE scopes SET days_from_ns = max(days_from_ns, ?) WHERE id = ?");
}

Chores DropDetailStates(Connection& connection, const Older& older) {
  constexpr int64_t kLargeBytes = 16 << 10;
  Chores chores;
  for (Results rows = connection.Select(
           "SELECT states.rowid, scope FROM scopes JOIN states ON scopes.id = scope "
           "WHERE scopes.owner = ? AND written_ns < ? AND (host_only OR length(content) > ?) "
           "ORDER BY written_ns, time_ns",
           older.owner, older.before_ns, kLargeBytes);
       rows.Next();) {
    chores.emplace_back([id = rows.Int(0), scope = rows.Int(1)](Connection& writing) {
      writing.Run(
          "DELETE FROM states WHERE rowid = ? AND scope = ? AND (host_only OR length(content) > ?)",
          id, scope, int64_t{kLargeBytes});
    });
  }
  return chores;
}

Chores DeleteOldScopes(Connection& connection, const Older& older) {
  return DeleteScopes(connection, older, true,
                      "SELECT id FROM scopes WHERE NOT remains AND written_ns < ?1 "
                      "AND (?2 IS NULL OR owner = ?2) ORDER BY written_ns");
}

Chores DeleteLargeScopes(Connection& connection, const Older& older) {
  return DeleteScopes(connection, older, true,
                      "SELECT id FROM scopes WHERE NOT remains AND written_ns < ? AND owner = ? "
                      "ORDER BY " RINGSIDE_SCOPE_BYTES
                      " + (SELECT total(length(content)) FROM definition_uses "
                      "JOIN definitions ON definitions.id = definition WHERE scope = scopes.id) "
                      "DESC");
}

Chores MergeLightNames(Connection& connection, const Older& older) {
  return MergeNamesOfOwner(connection, older, false);
}

Chores MergeLightPermanentNames(Connection& connection, const Older& older) {
  return MergeNamesOfOwner(connection, older, true);
}

Chores DeleteRemains(Connection& connection, const Older& older) {
  return DeleteScopes(connection, older, false,
                      "SELECT id FROM scopes WHERE remains AND written_ns < ? AND owner = ? "
                      "ORDER BY written_ns");
}

Chores DropDefinitions(Connection& connection, const Older& older) {
  Chores chores;
  for (Results rows = connection.Select(
           "SELECT id FROM definitions WHERE owner = ? ORDER BY length(content) DESC", older.owner);
       rows.Next();) {
    chores.emplace_back([id = rows.Int(0), owner = older.owner](Connection& writing) {
      writing.Run(
          "DELETE FROM definition_uses WHERE definition = "
          "(SELECT id FROM definitions WHERE id = ? AND owner = ?)",
          id, owner);
    });
  }
  return chores;
}

Chores DeleteEmptiedScopes(Connection& connection, const Older& older) {
  return DeleteScopes(
      connection, older, false,
      "SELECT id FROM scopes WHERE written_ns < ? AND owner = ? ORDER BY written_ns");
}

Chores ForgetBookkeeping(Connection& connection, const Older& older) {
  const int64_t before_ns = older.before_ns;
  if (ExpiredCheckpoints(connection, before_ns).empty() &&
      connection.Int("SELECT 1 FROM senders WHERE heard_ns < ? "
                     "UNION ALL SELECT 1 FROM received WHERE written_ns < ?",
                     before_ns, before_ns - kKeepSequencesNs) == 0) {
    return {};
  }
  return {[=](Connection& writing) {
    for (const std::string& key : ExpiredCheckpoints(writing, before_ns)) {
      writing.Run("DELETE FROM checkpoints WHERE key = ?", Blob{key});
    }
    writing.Run("DELETE FROM senders WHERE heard_ns < ?", before_ns);
    writing.Run("DELETE FROM received WHERE written_ns < ?", before_ns - kKeepSequencesNs);
  }};
}

}  // namespace ringside::store
