// The bytes of some hundred series, sorted by name and then by variant.
//
// A SQL row for each series would cost microseconds to write and to scan; a block costs tens of
// nanoseconds. It has two parts, so that ranking need not load histograms:
//
//   heads  the block's variants; then for each series the end of its name, its variant, flags,
//          counts, rounded sum, and the length of its tail
//   tails  for each series the rest of its aggregate
//
// Whole numbers are varints, others are 8 bytes, and each part ends with its XXH3.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "daemon/model/update.h"
#include "daemon/store/connection.h"

namespace ringside::store {

// A series' measure and attributes, as bytes that can be compared and shared.
void AppendVariant(std::string_view measure, const model::Attributes& attributes, std::string& out);
std::string_view MeasureOf(std::string_view variant);
model::Attributes AttributesOf(std::string_view variant);

// Valid only during the call that it is passed to.
struct Series {
  std::string_view name;
  std::string_view variant;
  const model::Aggregate* aggregate = nullptr;
  bool permanent = false;
  bool host_only = false;
};

class BlockBuilder {
 public:
  void Add(const Series& series);

  size_t size_bytes() const { return variants_.size() + heads_.size() + tails_.size(); }
  // Outlives Store.
  std::string_view last_name() const { return last_name_; }

  // Writes the block and starts an empty one. Returns the bytes written.
  int64_t Store(Connection& connection, int64_t id);

 private:
  absl::flat_hash_map<std::string, uint32_t> variant_indices_;
  std::string variants_;
  std::string heads_;
  std::string tails_;
  std::string last_name_;
};

// The counts of a range of histogram buckets.
struct DenseBuckets {
  int32_t first_index = 0;
  std::vector<uint64_t> counts;
};

// Throws on damage.
class BlockReader {
 public:
  explicit BlockReader(Connection& connection) : connection_(connection) {}
  BlockReader(const BlockReader&) = delete;

  void Load(int64_t id);
  // Moves to the next series, or to the first after Load.
  bool Next();

  const std::vector<std::string_view>& variants() const { return variants_; }

  std::string_view name() const { return {name_.data(), name_size_}; }
  // False for the second and later series of a name in this block.
  bool name_changed() const { return name_changed_; }
  size_t variant_index() const { return variant_index_; }
  std::string_view variant() const { return variants_[variant_index_]; }
  bool permanent() const;
  bool host_only() const;

  // Has only count, sum.rounded, recorded.count and missing.
  const model::Aggregate& head() const { return aggregate_; }
  // Buckets in the range of `dense` are added there, and left out of the result.
  const model::Aggregate& Whole(DenseBuckets* dense = nullptr);

 private:
  Connection& connection_;
  int64_t id_ = 0;
  std::string heads_;
  std::string_view unread_;
  // Empty until the first Whole.
  std::string tails_;
  std::vector<std::string_view> variants_;

  // Only grows, which spares a call for each series.
  std::string name_;
  size_t name_size_ = 0;
  bool name_changed_ = false;
  size_t variant_index_ = 0;
  uint64_t flags_ = 0;
  size_t tail_start_ = 0;
  size_t tail_size_ = 0;
  model::Aggregate aggregate_;
};

}  // namespace ringside::store
