// What a process says about itself: its job, run, rank, labels and facts.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <string_view>

namespace ringside::client {

class Region;

// 48 random bits that forked children share and exec renews.
uint64_t LaunchId();

// Forked children inherit it.
class Identity {
 public:
  // Writes all of it to a new region.
  void Describe(Region& region) const;
  void DescribeRank(Region& region) const;

  void KeepRank(int32_t rank);
  // False at a limit.
  bool SetFact(Region& region, std::string_view key, std::string_view value);

 private:
  struct Fact;

  static bool Publish(Region& region, const Fact& fact);

  std::atomic<bool> has_rank_;
  std::atomic<int32_t> rank_;
  std::array<std::atomic<const Fact*>, 256> facts_;
  std::atomic<uint32_t> fact_changes_;
};

}  // namespace ringside::client
