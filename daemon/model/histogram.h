// A sparse histogram of any finite numbers, with a bounded relative error.
#pragma once

#include <bit>
#include <cstdint>
#include <span>
#include <vector>

namespace ringside::model {

// A bucket is a double's sign, exponent and top six mantissa bits. So each doubling has 64 buckets,
// and a bucket's middle is within 0.79% of all that it holds.
class Histogram {
 public:
  struct Bucket {
    int32_t index;
    uint64_t count;
    bool operator==(const Bucket&) const = default;
  };

  static constexpr int kDroppedBits = 46;
  // The bucket of the largest finite double; the smallest has its negative.
  static constexpr int32_t kMaxIndex = (0x7ff << 6) - 1;

  // Rises with the value; zero has index 0.
  static int32_t IndexOf(double value) {
    const auto bits = std::bit_cast<uint64_t>(value);
    const auto magnitude = static_cast<int32_t>((bits << 1) >> (kDroppedBits + 1));
    return value < 0 ? -magnitude : magnitude;
  }
  static double MiddleOf(int32_t index);

  // Cheapest when indices arrive in rising order.
  void Add(int32_t index, uint64_t count = 1);
  void Merge(const Histogram& other);

  // The middle of the bucket with the `rank`th smallest value, counting from 1. Not when empty.
  double ValueAtRank(uint64_t rank) const;

  // In rising order, none of them empty.
  std::span<const Bucket> buckets() const { return buckets_; }

  bool operator==(const Histogram&) const = default;

 private:
  std::vector<Bucket> buckets_;
};

}  // namespace ringside::model
