// A SQLite connection that keeps its prepared statements. Inside this folder, failures are
// SQLite::Exception; Database turns them into statuses.
#pragma once

#include <SQLiteCpp/Database.h>
#include <SQLiteCpp/Statement.h>

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <unordered_map>

namespace ringside::store {

// Bytes to bind without a copy.
struct Blob {
  std::string_view bytes;
};

// The rows of one statement, which cannot run again while this lives.
class Results {
 public:
  explicit Results(SQLite::Statement& statement) : statement_(statement) {}
  Results(const Results&) = delete;
  ~Results() { statement_.tryReset(); }

  bool Next() { return statement_.executeStep(); }
  int64_t Int(int column) const { return statement_.getColumn(column).getInt64(); }
  std::string Text(int column) const { return std::string(View(column)); }
  // Valid until Next.
  std::string_view View(int column) const;

 private:
  SQLite::Statement& statement_;
};

class Connection {
 public:
  explicit Connection(const std::filesystem::path& file);

  // `sql` is a constant: its address names the prepared statement.
  template <typename... Values>
  Results Select(const char* sql, const Values&... values) {
    SQLite::Statement& statement = statements_.try_emplace(sql, database_, sql).first->second;
    [[maybe_unused]] int index = 0;
    (Bind(statement, ++index, values), ...);
    return Results(statement);
  }

  // Returns how many rows changed.
  template <typename... Values>
  int Run(const char* sql, const Values&... values) {
    for (Results results = Select(sql, values...); results.Next();) {
    }
    return database_.getChanges();
  }

  // The first column of the first row, or 0 if there is none.
  template <typename... Values>
  int64_t Int(const char* sql, const Values&... values) {
    Results results = Select(sql, values...);
    return results.Next() ? results.Int(0) : 0;
  }

  // The pages that hold data.
  int64_t UsedBytes();

  SQLite::Database& database() { return database_; }

 private:
  static void Bind(SQLite::Statement& statement, int index, const std::string& text);
  static void Bind(SQLite::Statement& statement, int index, Blob blob);
  template <typename Number>
    requires std::is_integral_v<Number> || std::is_enum_v<Number>
  static void Bind(SQLite::Statement& statement, int index, Number number) {
    statement.bind(index, static_cast<int64_t>(number));
  }
  template <typename Value>
  static void Bind(SQLite::Statement& statement, int index, const std::optional<Value>& value) {
    value ? Bind(statement, index, *value) : statement.bind(index);
  }

  SQLite::Database database_;
  // Preparing may throw, which abseil's maps do not survive.
  std::unordered_map<const void*, SQLite::Statement> statements_;
};

// A bound above every key that starts with `prefix`, and below every later key.
std::string PrefixEnd(std::string_view prefix);

[[noreturn]] void ThrowDamage(const std::string& what);

}  // namespace ringside::store
