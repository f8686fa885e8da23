#include "daemon/import/content.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "daemon/model/text.h"

namespace ringside::importer {

void Digest(std::string_view bytes, uint64_t& digest) {
  digest = XXH3_64bits_withSeed(bytes.data(), bytes.size(), digest);
}

std::string NameText(std::string_view bytes) {
  constexpr size_t kMaxBytes = 4096;
  constexpr size_t kKeptBytes = 4000;
  std::string text = model::RepairUtf8(bytes);
  if (text.size() <= kMaxBytes) return text;
  return model::RepairUtf8(text.substr(0, kKeptBytes)) + "..." + model::HashOf(text);
}

}  // namespace ringside::importer
