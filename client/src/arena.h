// Private memory that is never freed. Unlike malloc it takes no lock, so it is safe in a signal
// handler and in a child that was forked at any moment.
#pragma once

#include <atomic>
#include <cstddef>

namespace ringside::client {

class Arena {
 public:
  // Zeroed and 16-aligned, or null.
  void* Allocate(size_t size_bytes);

 private:
  struct alignas(16) Chunk {
    std::atomic<size_t> used_bytes;
  };

  std::atomic<Chunk*> chunk_;
};

}  // namespace ringside::client
