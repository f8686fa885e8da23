// Takes a definition apart.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

#include "client/src/layout/layout.h"
#include "daemon/model/scope.h"
#include "daemon/model/text.h"

namespace ringside::ingest {

// Reads a private copy of a definition's bytes. Past their end, or a limit, it gives zeros and
// empty text, and is no longer ok.
class Body {
 public:
  explicit Body(std::string_view bytes) : rest_(bytes) {}

  bool ok() const { return ok_; }
  size_t size() const { return rest_.size(); }

  template <typename T>
  T Read() {
    T value{};
    if (const std::string_view bytes = Bytes(sizeof(T)); ok_) {
      std::memcpy(&value, bytes.data(), sizeof(T));
    }
    return value;
  }

  std::string_view Bytes(uint64_t size) {
    ok_ = ok_ && size <= rest_.size();
    if (!ok_) return {};
    const std::string_view bytes = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return bytes;
  }

  std::string Text(uint32_t most_bytes = layout::kMaxTextBytes) {
    const auto size = Read<uint32_t>();
    ok_ = ok_ && size <= most_bytes;
    return model::RepairUtf8(Bytes(size));
  }

  model::Attributes Pairs(uint32_t count, uint32_t most_bytes = layout::kMaxTextBytes) {
    ok_ = ok_ && count <= layout::kMaxAttributes;
    model::Attributes pairs;
    while (ok_ && pairs.size() < count) {
      std::string key = Text();
      pairs.emplace_back(std::move(key), Text(most_bytes));
    }
    std::ranges::sort(pairs);
    return pairs;
  }

 private:
  std::string_view rest_;
  bool ok_ = true;
};

}  // namespace ringside::ingest
