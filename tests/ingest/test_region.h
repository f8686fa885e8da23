// A region that a test writes by hand, to reach states that the real client passes only in a race.
#pragma once

#include <fcntl.h>
#include <sys/mman.h>

#include <array>
#include <bit>
#include <cstdlib>
#include <span>
#include <string>

#include "client/src/layout/layout.h"
#include "daemon/ingest/clock.h"
#include "daemon/model/unique_fd.h"

namespace ringside::ingest {

template <typename... Structs>
std::string BytesOf(const Structs&... structs) {
  return (std::string(reinterpret_cast<const char*>(&structs), sizeof(structs)) + ...);
}

inline std::string ShortBytesOf(const layout::SpanRecord& span) {
  using Short = layout::ShortSpanRecord;
  const uint64_t depth_and_id = uint64_t{span.tag.depth} << Short::kIdBits | span.tag.id;
  const auto type = std::bit_cast<uint64_t>(layout::Tag{.type = layout::EventType::kShortSpan});
  return BytesOf(Short{type | depth_and_id << Short::kDurationBits | span.duration, span.start});
}

inline std::string TextsOf(std::initializer_list<std::string> texts) {
  std::string bytes;
  for (const std::string& text : texts) bytes += BytesOf(static_cast<uint32_t>(text.size())) + text;
  return bytes;
}

// Has one slot. Its ticks are nanoseconds, unless it is told otherwise.
class TestRegion {
 public:
  static constexpr uint32_t kBytes = 2 * layout::kMinRegionBytes;
  static constexpr uint32_t kEntries = 16;

  explicit TestRegion(layout::Clock clock = layout::Clock::kMonotonic, uint32_t ring_words = 128)
      : ring_words_(ring_words), fd_(memfd_create("test", MFD_ALLOW_SEALING | MFD_CLOEXEC)) {
    if (ftruncate(fd(), kBytes) != 0) std::abort();
    fcntl(fd(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL);
    base_ = static_cast<char*>(mmap(nullptr, kBytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd(), 0));
    header().magic = layout::kMagic;
    header().version = layout::kVersion;
    header().clock = clock;
    header().region_id = {1, 2};
    header().region_bytes = kBytes;
    header().rank = layout::kNoRank;
    header().mark = layout::HeapOffset(kBytes);
    Define(layout::DefinitionType::kIdentity, TextsOf({"job", "run", "program"}));
    slot_ = Allocate(sizeof(layout::Slot));
    Define(layout::DefinitionType::kSlot, BytesOf(layout::SlotDefinition{0, slot_}));
    AddRing();
    ledger_ = Allocate(kEntries * sizeof(layout::LedgerEntry));
    Define(layout::DefinitionType::kLedger,
           BytesOf(layout::LedgerDefinition{0, ledger_, kEntries}));
  }
  TestRegion(const TestRegion&) = delete;
  TestRegion& operator=(const TestRegion&) = delete;
  ~TestRegion() { munmap(base_, kBytes); }

  int fd() const { return fd_.get(); }
  std::span<char> bytes() { return {base_, kBytes}; }
  layout::Header& header() { return At<layout::Header>(0); }
  layout::Slot& slot() { return At<layout::Slot>(slot_); }

  uint32_t Allocate(size_t size) { return header().mark.fetch_add((size + 63) / 64 * 64); }

  void Define(layout::DefinitionType type, const std::string& body) {
    const std::string whole =
        BytesOf(layout::Definition{type, static_cast<uint32_t>(body.size())}) + body;
    const uint32_t offset = Allocate(whole.size());
    whole.copy(base_ + offset, whole.size());
    At<uint32_t>(layout::kDirectoryOffset + (4 * header().definition_count)) = offset;
    ++header().definition_count;
  }

  void DefineName(uint32_t id, layout::NameKind kind, const std::string& text) {
    Define(layout::DefinitionType::kName,
           BytesOf(layout::NameDefinition{id, kind}) + TextsOf({text}));
  }

  void AddRing() {
    ring_ = {0, Allocate(ring_words_ * sizeof(uint64_t)), slot().head, ring_words_};
    Define(layout::DefinitionType::kRing, BytesOf(ring_));
  }

  // Overwrites whatever is in the way.
  void Publish(const std::string& record) {
    const uint64_t words = record.size() / sizeof(uint64_t);
    uint64_t head = slot().head;
    if (const uint64_t left = ring_words_ - IndexOf(head); left < words) {
      Put(head, BytesOf(layout::Tag{.type = layout::EventType::kPadding}));
      head += left;
    }
    slot().write_limit = head + words;
    Put(head, record);
    slot().head = head + words;
  }

  // Each id has the entry of its number, and all before it must be in use.
  void Count(uint32_t id, std::array<uint64_t, 3> gains = {}) {
    auto& entry = At<layout::LedgerEntry>(ledger_ + ((id - 1) * sizeof(layout::LedgerEntry)));
    entry.id = id;
    const uint64_t count = entry.count;
    for (size_t i = 0; i < gains.size(); ++i) {
      entry.sums[(count + 1) % 2][i] = entry.sums[count % 2][i] + gains[i];
    }
    entry.count = count + 1;
  }

  void RecordSpan(uint32_t id, uint64_t ticks) {
    Count(id, {ticks, ticks, 0});
    Publish(BytesOf(layout::SpanRecord{{.id = id, .type = layout::EventType::kSpan},
                                       static_cast<uint64_t>(MonotonicNs()),
                                       ticks}));
  }

 private:
  template <typename T>
  T& At(size_t offset) {
    return *reinterpret_cast<T*>(base_ + offset);
  }
  uint64_t IndexOf(uint64_t position) const {
    return (position - ring_.first_position) % ring_words_;
  }
  void Put(uint64_t position, const std::string& bytes) {
    bytes.copy(base_ + ring_.offset + (IndexOf(position) * sizeof(uint64_t)), bytes.size());
  }

  uint32_t ring_words_;
  model::UniqueFd fd_;
  char* base_;
  uint32_t slot_;
  uint32_t ledger_;
  layout::RingDefinition ring_;
};

}  // namespace ringside::ingest
