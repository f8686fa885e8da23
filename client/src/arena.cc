#include "client/src/arena.h"

#include "client/src/system.h"

namespace ringside::client {

void* Arena::Allocate(size_t size_bytes) {
  constexpr size_t kChunkBytes = 256 << 10;
  size_bytes = (size_bytes + alignof(Chunk) - 1) / alignof(Chunk) * alignof(Chunk);
  if (size_bytes > kChunkBytes / 4) return MapPrivate(size_bytes, OnFork::kKeep);
  Chunk* chunk = chunk_.load();
  while (true) {
    if (chunk != nullptr) {
      const size_t offset = sizeof(Chunk) + chunk->used_bytes.fetch_add(size_bytes);
      if (offset + size_bytes <= kChunkBytes) return reinterpret_cast<std::byte*>(chunk) + offset;
    }
    auto* fresh = static_cast<Chunk*>(MapPrivate(kChunkBytes, OnFork::kKeep));
    if (fresh == nullptr) return nullptr;
    if (chunk_.compare_exchange_strong(chunk, fresh)) {
      chunk = fresh;
    } else {
      Unmap(fresh, kChunkBytes);
    }
  }
}

}  // namespace ringside::client
