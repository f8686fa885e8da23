// A DAG as its program builds it. It becomes a definition at its first run in a region.
#pragma once

#include <ringside/ringside.h>

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "client/src/encoder.h"
#include "client/src/region.h"

namespace ringside::client {

// Bytes that grow through realloc. All zeros is empty.
class Buffer {
 public:
  // Appends what `encode` writes. False without memory, or past the size of a definition.
  template <typename Encode>
  bool Append(const Encode& encode) {
    Encoder sizer;
    encode(sizer);
    if (!Reserve(size_ + sizer.Size())) return false;
    Encoder encoder(bytes_ + size_);
    encode(encoder);
    size_ += sizer.Size();
    return true;
  }

  std::string_view Bytes() const { return {reinterpret_cast<const char*>(bytes_), size_}; }
  void Free();

 private:
  bool Reserve(size_t size);

  std::byte* bytes_;
  size_t size_;
  size_t capacity_;
};

struct DagIds {
  // 0 where the DAG was refused.
  uint32_t measured = 0;
  uint32_t unmeasured = 0;
};

// All zeros is valid.
struct Dag {
  // Safe from many threads at once, as long as none is building.
  DagIds Publish(Region& region);

  Buffer edges;
  Buffer extra_info_counts;
  Buffer texts;
  uint32_t op_count;
  bool too_large;
  // Edges to operators that it lacked when it was published. The next run reports them.
  std::atomic<uint32_t> unreported_bad_edges;
  std::atomic<bool> warmed_up;
  // The Region::Generation in which the ids hold, or 0 after a change.
  std::atomic<uint32_t> published;
  std::atomic<uint32_t> measured_id;
  std::atomic<uint32_t> unmeasured_id;
};

}  // namespace ringside::client

// NOLINTNEXTLINE(readability-identifier-naming): the C API names it.
struct ringside_dag : ringside::client::Dag {};
