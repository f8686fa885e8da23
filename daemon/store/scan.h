// Walks the series that match a query, and numbers their names and variants.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/status/status.h>

#include <cstdint>
#include <deque>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "daemon/store/segment.h"
#include "daemon/store/snapshot.h"

namespace re2 {
class RE2;
}

namespace ringside::store {

// Numbers texts in the order in which they are first met.
class TextIndex {
 public:
  // Segments mostly list the same names in the same order, so most calls hash nothing.
  uint32_t NumberOf(std::string_view text) {
    if (next_ < texts_.size() && texts_[next_] == text) return next_++;
    return Find(text);
  }
  std::string_view operator[](uint32_t number) const { return texts_[number]; }
  size_t size() const { return texts_.size(); }

 private:
  uint32_t Find(std::string_view text);
  uint32_t Append(std::string_view text);

  std::deque<std::string> pages_;
  std::vector<std::string_view> texts_;
  // Only for a prefix of the texts: filled when first needed.
  absl::flat_hash_map<std::string_view, uint32_t> numbers_;
  std::string_view greatest_;
  uint32_t next_ = 0;
};

class Scan {
 public:
  // `query` outlives the scan, and `measures` take the place of its own.
  Scan(Connection& connection, const RowQuery& query, std::vector<std::string> measures);
  ~Scan();

  // Whether the query's regular expression is valid.
  absl::Status status() const;

  // Calls `visit(name number, variant number, BlockReader&)` for each matching series.
  template <typename Visitor>
  void Visit(const Segment& segment, Visitor visit) {
    for (const int64_t id : BlocksOf(segment)) {
      if (!LoadBlock(id)) continue;
      bool numbered = false;
      uint32_t name = kUnwanted;
      while (block_.Next()) {
        numbered = numbered && !block_.name_changed();
        const uint32_t variant = block_variants_[block_.variant_index()];
        if (variant == kUnwanted) continue;
        if (!std::exchange(numbered, true)) name = WantedName(block_.name());
        if (name != kUnwanted) visit(name, variant, block_);
      }
    }
  }

  const TextIndex& names() const { return names_; }
  const TextIndex& variants() const { return variants_; }

 private:
  static constexpr uint32_t kUnwanted = UINT32_MAX;

  std::vector<int64_t> BlocksOf(const Segment& segment);
  // False if it has no wanted variant.
  bool LoadBlock(int64_t id);
  bool WantsVariant(std::string_view variant) const;
  uint32_t WantedName(std::string_view name);

  Connection& connection_;
  const RowQuery& query_;
  const std::vector<std::string> measures_;
  // Those of the query, sorted.
  std::vector<std::string_view> listed_names_;
  // The first of them that the segment has not passed.
  size_t next_listed_ = 0;
  std::unique_ptr<re2::RE2> match_;

  BlockReader block_;
  std::vector<uint32_t> block_variants_;
  TextIndex names_;
  TextIndex variants_;
  std::vector<bool> name_matches_;
  std::vector<bool> variant_wanted_;
};

}  // namespace ringside::store
