// Unpacks a gzip file piece by piece.
#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/status.h>

#define ZLIB_CONST
#include <zlib.h>

#include <string>
#include <string_view>

namespace ringside::importer {

class Gunzip {
 public:
  static constexpr std::string_view kMagic = "\x1f\x8b";

  Gunzip();
  Gunzip(const Gunzip&) = delete;
  Gunzip& operator=(const Gunzip&) = delete;
  ~Gunzip();

  absl::Status Write(std::string_view packed,
                     absl::FunctionRef<absl::Status(std::string_view)> take);
  absl::Status Finish() const;

 private:
  z_stream stream_ = {};
  std::string buffer_;
  uint64_t packed_bytes_ = 0;
  bool at_end_ = false;
};

}  // namespace ringside::importer
