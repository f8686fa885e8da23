#include "daemon/store/schema.h"

#include <SQLiteCpp/Transaction.h>
#include <absl/strings/str_cat.h>

#include <array>

namespace ringside::store {
namespace {

// "RNGS".
constexpr int64_t kApplicationId = 0x524e4753;

// Large values come last in their rows, so that reading the other columns does not load them.
constexpr char kFirstSchema[] = R"sql(
CREATE TABLE scopes (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  owner TEXT NOT NULL, host TEXT NOT NULL, job TEXT NOT NULL, run TEXT NOT NULL,
  rank INTEGER NOT NULL, remains INTEGER NOT NULL,
  first_ns INTEGER NOT NULL, last_ns INTEGER NOT NULL, written_ns INTEGER NOT NULL,
  -- Buckets and days before these times may have been dropped.
  buckets_from_ns INTEGER NOT NULL DEFAULT 0, days_from_ns INTEGER NOT NULL DEFAULT 0,
  UNIQUE (owner, job, run, host, rank, remains));

CREATE TABLE segments (
  id INTEGER PRIMARY KEY,
  scope INTEGER NOT NULL REFERENCES scopes ON DELETE CASCADE,
  kind TEXT NOT NULL, layer INTEGER NOT NULL, start_ns INTEGER NOT NULL, end_ns INTEGER NOT NULL,
  blocks INTEGER NOT NULL DEFAULT 0, bytes INTEGER NOT NULL DEFAULT 0,
  names INTEGER NOT NULL DEFAULT 0, permanent INTEGER NOT NULL DEFAULT 0,
  thinned INTEGER NOT NULL DEFAULT 0, untimed INTEGER NOT NULL DEFAULT 0);
CREATE INDEX segments_by_scope ON segments (scope, kind, layer, start_ns);
CREATE INDEX segments_by_age ON segments (layer, start_ns);

-- The id is the segment's, shifted, plus the block's place in it.
CREATE TABLE blocks (
  id INTEGER PRIMARY KEY, last_name BLOB NOT NULL, heads BLOB NOT NULL, tails BLOB NOT NULL);
CREATE TRIGGER delete_blocks AFTER DELETE ON segments BEGIN
  DELETE FROM blocks WHERE id >= old.id << 24 AND id < (old.id + 1) << 24;
END;

CREATE TABLE definitions (
  id INTEGER PRIMARY KEY, owner TEXT NOT NULL, digest TEXT NOT NULL, content BLOB NOT NULL,
  UNIQUE (owner, digest));
CREATE TABLE definition_uses (
  scope INTEGER NOT NULL REFERENCES scopes ON DELETE CASCADE,
  hash TEXT NOT NULL, definition INTEGER NOT NULL, host_only INTEGER NOT NULL,
  PRIMARY KEY (scope, hash)) WITHOUT ROWID;
CREATE INDEX definition_uses_by_hash ON definition_uses (hash);
CREATE INDEX definition_uses_by_definition ON definition_uses (definition);
CREATE TRIGGER delete_definition AFTER DELETE ON definition_uses BEGIN
  DELETE FROM definitions WHERE id = old.definition
    AND NOT EXISTS (SELECT 1 FROM definition_uses WHERE definition = old.definition);
END;

CREATE TABLE states (
  owner TEXT NOT NULL, host TEXT NOT NULL, kind TEXT NOT NULL, key BLOB NOT NULL,
  scope INTEGER NOT NULL REFERENCES scopes ON DELETE CASCADE,
  time_ns INTEGER NOT NULL, host_only INTEGER NOT NULL, content BLOB NOT NULL,
  UNIQUE (owner, host, kind, key));
CREATE INDEX states_by_scope ON states (scope, kind, key);

CREATE TABLE checkpoints (key BLOB PRIMARY KEY, written_ns INTEGER NOT NULL, value BLOB NOT NULL);

CREATE TABLE once_keys (
  owner TEXT NOT NULL, key BLOB NOT NULL,
  scope INTEGER NOT NULL REFERENCES scopes ON DELETE CASCADE,
  PRIMARY KEY (owner, key)) WITHOUT ROWID;
CREATE INDEX once_keys_by_scope ON once_keys (scope);

CREATE TABLE quota_losses (
  owner TEXT PRIMARY KEY, deleted_scopes INTEGER NOT NULL, merged_series INTEGER NOT NULL);

-- One row, once a daemon with settings has opened the store. Shares are in millionths.
CREATE TABLE limits (
  one INTEGER PRIMARY KEY, retention_s INTEGER NOT NULL, max_bytes INTEGER NOT NULL,
  owner_share INTEGER NOT NULL, outbox_share INTEGER NOT NULL);

CREATE TABLE forwarding (
  mode INTEGER NOT NULL, store_id TEXT NOT NULL, sequence INTEGER NOT NULL,
  dropped INTEGER NOT NULL);
INSERT INTO forwarding VALUES (0, '', 0, 0);

-- An entry has rows, or else one state or definition, which `replaces` names.
CREATE TABLE outbox (
  id INTEGER PRIMARY KEY, sealed INTEGER NOT NULL DEFAULT 0, owner TEXT NOT NULL,
  scope BLOB NOT NULL, replaces TEXT, time_ns INTEGER NOT NULL, queued_ns INTEGER NOT NULL,
  content BLOB NOT NULL);
CREATE UNIQUE INDEX outbox_replaces ON outbox (replaces) WHERE NOT sealed;
CREATE INDEX outbox_sealed ON outbox (id) WHERE sealed;
CREATE INDEX outbox_rows ON outbox (scope, time_ns) WHERE replaces IS NULL AND NOT sealed;

CREATE TABLE senders (
  host TEXT PRIMARY KEY, heard_ns INTEGER NOT NULL, interval_ns INTEGER NOT NULL,
  refused_call TEXT NOT NULL, refused_entry TEXT NOT NULL);
CREATE TABLE received (
  host TEXT NOT NULL, store_id TEXT NOT NULL, sequence INTEGER NOT NULL,
  written_ns INTEGER NOT NULL, PRIMARY KEY (host, store_id)) WITHOUT ROWID;
)sql";

}  // namespace

std::span<const char* const> Migrations() {
  static constexpr std::array<const char*, 1> kSteps = {kFirstSchema};
  return kSteps;
}

absl::Status Migrate(Connection& connection, std::span<const char* const> steps) {
  const bool empty = connection.Int("SELECT count(*) FROM sqlite_schema") == 0;
  const int64_t version = connection.Int("PRAGMA user_version");
  if (version > std::ssize(steps)) {
    return absl::FailedPreconditionError(absl::StrCat("is from a newer Ringside (version ", version,
                                                      "; this one reads up to ", steps.size(),
                                                      "): upgrade, or use another state folder"));
  }
  if (version < 0 || (!empty && connection.Int("PRAGMA application_id") != kApplicationId)) {
    return absl::FailedPreconditionError("is not Ringside's: use another state folder");
  }
  if (version == std::ssize(steps)) return absl::OkStatus();

  SQLite::Database& database = connection.database();
  if (empty) {
    database.exec(
        "PRAGMA page_size = 8192; PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL");
  }
  SQLite::Transaction transaction(database, SQLite::TransactionBehavior::IMMEDIATE);
  for (const char* step : steps.subspan(version)) database.exec(step);
  database.exec(absl::StrCat("PRAGMA application_id = ", kApplicationId,
                             "; PRAGMA user_version = ", steps.size()));
  transaction.commit();
  return absl::OkStatus();
}

}  // namespace ringside::store
