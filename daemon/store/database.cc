#include "daemon/store/database.h"

#include <SQLiteCpp/Transaction.h>
#include <absl/strings/str_cat.h>
#include <fcntl.h>
#include <spdlog/spdlog.h>
#include <sqlite3.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "daemon/model/status_macros.h"
#include "daemon/store/schema.h"

namespace ringside::store {
namespace {

constexpr size_t kMaxIdleReaders = 4;

absl::Status FileError(const char* action, const std::filesystem::path& path, int error) {
  return absl::ErrnoToStatus(error, absl::StrCat("cannot ", action, " ", path.string()));
}

// Daemons that start together take turns, as SQLite does not wait while a new file turns to WAL.
absl::StatusOr<model::UniqueFd> MakeAndLock(const std::filesystem::path& directory) {
  std::error_code error;
  if (std::filesystem::create_directories(directory, error)) {
    std::filesystem::permissions(directory, std::filesystem::perms::owner_all, error);
  }
  if (error) return FileError("make the state folder", directory, error.value());
  model::UniqueFd lock(open(directory.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!lock.valid()) return FileError("open the state folder", directory, errno);
  // Where the file system has no such locks, the worst outcome is an error that says "locked".
  (void)TEMP_FAILURE_RETRY(flock(lock.get(), LOCK_EX));
  return lock;
}

// SQLite gives its side files the same mode. Closing any descriptor of the file would drop this
// process's locks on it, so none is opened.
absl::Status MakePrivateFile(const std::filesystem::path& file) {
  constexpr mode_t kMode = S_IRUSR | S_IWUSR;
  if (mknod(file.c_str(), S_IFREG | kMode, 0) != 0 && errno != EEXIST) {
    return FileError("make the store", file, errno);
  }
  if (chmod(file.c_str(), kMode) != 0) return FileError("use the store", file, errno);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::unique_ptr<Database>> Database::Open(const std::filesystem::path& directory) {
  RINGSIDE_ASSIGN_OR_RETURN(const model::UniqueFd lock, MakeAndLock(directory));
  std::unique_ptr<Database> database(new Database(directory / "store.db"));
  RINGSIDE_RETURN_IF_ERROR(MakePrivateFile(database->file_));
  RINGSIDE_RETURN_IF_ERROR(database->OpenWriter());
  return database;
}

absl::Status Database::OpenWriter() try {
  writer_ = std::make_unique<Connection>(file_);
  sqlite3* handle = writer_->database().getHandle();
  // A file that is refused stays as it is.
  sqlite3_db_config(handle, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, nullptr);
  if (const absl::Status refusal = Migrate(*writer_, Migrations()); !refusal.ok()) {
    return {refusal.code(), absl::StrCat("the store ", file_.string(), " ", refusal.message())};
  }
  sqlite3_db_config(handle, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, nullptr);
  writer_->database().exec(
      "PRAGMA foreign_keys = ON; PRAGMA secure_delete = OFF; PRAGMA temp_store = MEMORY;"
      "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
      "PRAGMA cache_size = -8192; PRAGMA journal_size_limit = 16777216");
  used_bytes_ = writer_->UsedBytes();
  const char* log = sqlite3_filename_wal(sqlite3_db_filename(handle, "main"));
  log_ = model::UniqueFd(open(log, O_RDWR | O_CLOEXEC));
  return log_.valid() ? absl::OkStatus() : FileError("open the store's log", log, errno);
} catch (const SQLite::Exception& error) {
  return Explain(error);
}

absl::Status Database::Write(Work work) {
  const std::scoped_lock lock(write_mu_);
  absl::Status status = Catch([&] {
    SQLite::Transaction transaction(writer_->database(), SQLite::TransactionBehavior::IMMEDIATE);
    if (writer_->Int("PRAGMA user_version") != std::ssize(Migrations())) {
      throw SQLite::Exception("a newer Ringside has upgraded it; restart this one", SQLITE_SCHEMA);
    }
    work(*writer_);
    const int64_t used_bytes = writer_->UsedBytes();
    transaction.commit();
    used_bytes_ = used_bytes;
  });
  if (!absl::IsDataLoss(status)) NoteWrite(status);
  return status;
}

absl::Status Database::Flush() {
  // Before SQLite reuses the log, it flushes what it has copied from there.
  return fdatasync(log_.get()) == 0 ? absl::OkStatus() : FileError("flush the store", file_, errno);
}

absl::Status Database::Read(Work work) {
  RINGSIDE_ASSIGN_OR_RETURN(std::unique_ptr<Connection> connection, BeginRead());
  absl::Status status = Catch([&] { work(*connection); });
  EndRead(std::move(connection));
  return status;
}

absl::StatusOr<std::unique_ptr<Connection>> Database::BeginRead() {
  std::unique_ptr<Connection> connection;
  if (const std::scoped_lock lock(mu_); !idle_readers_.empty()) {
    connection = std::move(idle_readers_.back());
    idle_readers_.pop_back();
  }
  RINGSIDE_RETURN_IF_ERROR(Catch([&] {
    if (!connection) {
      connection = std::make_unique<Connection>(file_);
      connection->database().exec("PRAGMA query_only = ON; PRAGMA temp_store = MEMORY");
    }
    connection->Run("BEGIN");
    // The first read fixes what the transaction sees.
    connection->Run("PRAGMA user_version");
  }));
  return connection;
}

void Database::EndRead(std::unique_ptr<Connection> connection) {
  if (connection->database().tryExec("ROLLBACK") != SQLITE_OK) return;
  const std::scoped_lock lock(mu_);
  if (idle_readers_.size() < kMaxIdleReaders) idle_readers_.push_back(std::move(connection));
}

absl::Status Database::Catch(absl::FunctionRef<void()> work) try {
  work();
  return absl::OkStatus();
} catch (const SQLite::Exception& error) {
  absl::Status status = Explain(error);
  if (absl::IsDataLoss(status)) NoteDamage(status);
  return status;
}

void Database::NoteDamage(const absl::Status& status) {
  const std::scoped_lock lock(mu_);
  if (!damage_.empty()) return;
  damage_ = std::string(status.message());
  spdlog::error("{}", damage_);
}

absl::Status Database::Explain(const SQLite::Exception& error) const {
  const std::string store = absl::StrCat("the store ", file_.string());
  switch (error.getErrorCode()) {
    case SQLITE_FULL:
      return absl::ResourceExhaustedError(
          absl::StrCat(store, " cannot grow because its disk is full: free some space"));
    case SQLITE_IOERR:
      return absl::ResourceExhaustedError(absl::StrCat(
          store, " got a disk I/O error: look for a full disk, a quota or a file size limit"));
    case SQLITE_CORRUPT:
    case SQLITE_NOTADB:
      return absl::DataLossError(
          absl::StrCat(store, " is corrupt (", error.what(),
                       ") and was kept: stop the daemon and move it away to start afresh"));
    case SQLITE_BUSY:
      return absl::UnavailableError(absl::StrCat(store, " is locked by another process"));
    default:
      return absl::FailedPreconditionError(absl::StrCat("cannot use ", store, ": ", error.what()));
  }
}

void Database::NoteWrite(const absl::Status& status) {
  const std::scoped_lock lock(mu_);
  if (status.message() == write_problem_) return;
  write_problem_ = std::string(status.message());
  if (status.ok()) {
    spdlog::info("the store takes writes again");
  } else {
    spdlog::error("{}", write_problem_);
  }
}

std::string Database::problem() {
  const std::scoped_lock lock(mu_);
  return write_problem_.empty() ? damage_ : write_problem_;
}

}  // namespace ringside::store
