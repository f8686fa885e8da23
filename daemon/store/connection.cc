#include "daemon/store/connection.h"

#include <SQLiteCpp/Column.h>
#include <sqlite3.h>

namespace ringside::store {
namespace {

// Other daemons hold the write lock for one flush at a time, and a very large one takes seconds.
constexpr int kBusyTimeoutMs = 20'000;

}  // namespace

std::string_view Results::View(int column) const {
  const SQLite::Column value = statement_.getColumn(column);
  const auto* bytes = static_cast<const char*>(value.getBlob());
  return {bytes, static_cast<size_t>(value.getBytes())};
}

Connection::Connection(const std::filesystem::path& file)
    : database_(file.string(), SQLite::OPEN_READWRITE | SQLite::OPEN_NOMUTEX, kBusyTimeoutMs) {}

int64_t Connection::UsedBytes() {
  return (Int("PRAGMA page_count") - Int("PRAGMA freelist_count")) * Int("PRAGMA page_size");
}

void Connection::Bind(SQLite::Statement& statement, int index, const std::string& text) {
  statement.bind(index, text);
}

void Connection::Bind(SQLite::Statement& statement, int index, Blob blob) {
  // A null pointer would bind NULL.
  statement.bindNoCopy(index, blob.bytes.empty() ? "" : blob.bytes.data(),
                       static_cast<int>(blob.bytes.size()));
}

std::string PrefixEnd(std::string_view prefix) {
  const size_t last = prefix.find_last_not_of('\xff');
  // Longer than the run of such bytes that any key starts with.
  if (last == std::string_view::npos) return std::string(prefix).append(256, '\xff');
  std::string end(prefix.substr(0, last + 1));
  ++end.back();
  return end;
}

void ThrowDamage(const std::string& what) { throw SQLite::Exception(what, SQLITE_CORRUPT); }

}  // namespace ringside::store
