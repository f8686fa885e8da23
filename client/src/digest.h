// A 128-bit hash that is the same in every process. It is wide enough to stand for the content, and
// short names take two multiplications. It is no defence against an attacker, who could only
// confuse the names of their own process.
#pragma once

#include <cstdint>
#include <cstring>
#include <string_view>

namespace ringside::client {

struct Digest {
  // Digits of pi.
  uint64_t low = 0x243f6a8885a308d3;
  uint64_t high = 0x13198a2e03707344;

  // Cheap, but only good before an Add.
  Digest& Salt(uint64_t number) {
    low += number * 0x9e3779b97f4a7c15;
    high += number * 0xc0ac29b7c97c50dd;
    return *this;
  }

  Digest& Add(std::string_view text) {
    const char* bytes = text.data();
    size_t size = text.size();
    Salt(uint64_t{size} << 16);
    for (; size > 16; bytes += 16, size -= 16)
      Mix(Read<uint64_t>(bytes), Read<uint64_t>(bytes + 8));
    // The last reads may overlap, which the salted size makes up for.
    if (size >= 8) {
      Mix(Read<uint64_t>(bytes), Read<uint64_t>(bytes + size - 8));
    } else if (size >= 4) {
      Mix(Read<uint32_t>(bytes), Read<uint32_t>(bytes + size - 4));
    } else if (size > 0) {
      Mix(Read<uint8_t>(bytes) | Read<uint8_t>(bytes + size / 2) << 8,
          Read<uint8_t>(bytes + size - 1));
    } else {
      Mix(0, 0);
    }
    return *this;
  }

  bool operator==(const Digest&) const = default;

 private:
  template <typename Word>
  static uint64_t Read(const char* bytes) {
    Word word;
    std::memcpy(&word, bytes, sizeof word);
    return word;
  }

  static uint64_t Fold(uint64_t left, uint64_t right) {
    const __uint128_t product = static_cast<__uint128_t>(left) * right;
    return static_cast<uint64_t>(product) ^ static_cast<uint64_t>(product >> 64);
  }

  void Mix(uint64_t first, uint64_t second) {
    low = Fold(first ^ 0xa4093822299f31d0, second ^ low);
    high = Fold(second ^ 0xbe5466cf34e90c6c, first ^ high);
  }
};

}  // namespace ringside::client
