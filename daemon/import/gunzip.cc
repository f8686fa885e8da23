#include "daemon/import/gunzip.h"

#include <absl/strings/str_cat.h>

#include "daemon/model/status_macros.h"

namespace ringside::importer {

Gunzip::Gunzip() : buffer_(256 << 10, '\0') {
  constexpr int kGzipHeader = 16;
  inflateInit2(&stream_, MAX_WBITS + kGzipHeader);
}

Gunzip::~Gunzip() { inflateEnd(&stream_); }

absl::Status Gunzip::Write(std::string_view packed,
                           absl::FunctionRef<absl::Status(std::string_view)> take) {
  stream_.next_in = reinterpret_cast<const Bytef*>(packed.data());
  stream_.avail_in = static_cast<uInt>(packed.size());
  packed_bytes_ += packed.size();
  while (stream_.avail_in > 0 || (stream_.avail_out == 0 && !at_end_)) {
    // A file may be several, one after the other.
    if (at_end_) inflateReset(&stream_);
    stream_.next_out = reinterpret_cast<Bytef*>(buffer_.data());
    stream_.avail_out = static_cast<uInt>(buffer_.size());
    const int result = inflate(&stream_, Z_NO_FLUSH);
    at_end_ = result == Z_STREAM_END;
    if (result != Z_OK && result != Z_BUF_ERROR && !at_end_) {
      return absl::InvalidArgumentError(absl::StrCat(
          "byte ", packed_bytes_ - stream_.avail_in,
          ": the gzip data is damaged: ", stream_.msg != nullptr ? stream_.msg : zError(result)));
    }
    RINGSIDE_RETURN_IF_ERROR(take({buffer_.data(), buffer_.size() - stream_.avail_out}));
  }
  return absl::OkStatus();
}

absl::Status Gunzip::Finish() const {
  if (at_end_) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("byte ", packed_bytes_, ": the file ends before its gzip data does"));
}

}  // namespace ringside::importer
