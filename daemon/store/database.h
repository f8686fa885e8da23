// The store's file: one writing connection, a pool of reading ones, and their errors as statuses.
#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>

#include <atomic>
#include <filesystem>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "daemon/model/unique_fd.h"
#include "daemon/store/connection.h"

namespace ringside::store {

class Database {
 public:
  using Work = absl::FunctionRef<void(Connection&)>;

  static absl::StatusOr<std::unique_ptr<Database>> Open(const std::filesystem::path& directory);

  // Each runs `work` in one transaction.
  absl::Status Write(Work work);
  absl::Status Read(Work work);

  // Every commit outlives its process. After this, those so far outlive a power cut too. It holds
  // no lock, so many writers share one wait for the disk, where SQLite would have them take turns.
  absl::Status Flush();

  // A connection whose read transaction has begun. Give it back with EndRead.
  absl::StatusOr<std::unique_ptr<Connection>> BeginRead();
  void EndRead(std::unique_ptr<Connection> connection);

  // Turns what `work` throws into a status, and remembers damage.
  absl::Status Catch(absl::FunctionRef<void()> work);

  const std::filesystem::path& file() const { return file_; }
  // As of the last write.
  int64_t used_bytes() const { return used_bytes_; }
  std::string problem();

 private:
  explicit Database(std::filesystem::path file) : file_(std::move(file)) {}

  absl::Status OpenWriter();
  absl::Status Explain(const SQLite::Exception& error) const;
  void NoteDamage(const absl::Status& status);
  void NoteWrite(const absl::Status& status);

  const std::filesystem::path file_;
  // The write-ahead log. SQLite keeps its locks in other files, which closing this does not drop.
  model::UniqueFd log_;
  std::atomic<int64_t> used_bytes_ = 0;

  // Guards `writer_`. Taken before `mu_`, which guards all below it.
  std::mutex write_mu_;
  std::unique_ptr<Connection> writer_;

  std::mutex mu_;
  std::vector<std::unique_ptr<Connection>> idle_readers_;
  std::string write_problem_;
  std::string damage_;
};

}  // namespace ringside::store
