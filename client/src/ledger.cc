// A thread's ledger: blocks of shared entries, and a private index to them by id.
#include <algorithm>
#include <bit>

#include "client/src/state.h"
#include "client/src/thread.h"

namespace ringside::client {
namespace {

constexpr uint32_t kSmallestBlockEntries = 16;
constexpr uint32_t kLargestBlockEntries = 512;
constexpr uint32_t kSmallestIndexIds = 64;

}  // namespace

bool Thread::AddLedgerBlock(Need need) {
  const uint32_t count =
      need == Need::kEssential
          ? kSmallestBlockEntries
          : std::clamp(block_entries_ * 2, kSmallestBlockEntries, kLargestBlockEntries);
  const uint64_t limit =
      std::min<uint64_t>(layout::kMaxLedgerEntries, region_->SizeBytes() / 2 / sizeof(Entry));
  if (region_->ledger_entries.Take(0, limit, need) < 0) return false;
  std::byte* memory = region_->Allocate(count * sizeof(Entry), need);
  const bool defined =
      memory != nullptr && region_->ledger_entries.Take(count, limit) >= 0 &&
      region_->Define(layout::DefinitionType::kLedger, Need::kEssential, [&](Encoder& encoder) {
        encoder.Struct(layout::LedgerDefinition{slot_number_, region_->OffsetOf(memory), count});
      });
  if (!defined) return false;
  next_entry_ = reinterpret_cast<Entry*>(memory);
  block_end_ = next_entry_ + count;
  block_entries_ = count;
  return true;
}

bool Thread::WidenIndex(uint32_t id) {
  const uint32_t count = std::max(kSmallestIndexIds, std::bit_ceil(id + 1));
  auto* wider = static_cast<Entry**>(Global().arena.Allocate(count * sizeof(Entry*)));
  if (wider == nullptr) return false;
  // Pages that would hold only nulls stay untouched.
  for (uint32_t known = 0; known < entry_count; ++known) {
    if (entries[known] != nullptr) wider[known] = entries[known];
  }
  entries = wider;
  Store(entry_count, count);
  return true;
}

Entry* Thread::TryAddEntry(Name& name) {
  if (name.id >= entry_count && !WidenIndex(name.id)) return nullptr;
  if (entries[name.id] != nullptr) return entries[name.id];
  if (next_entry_ == block_end_ && !AddLedgerBlock(Need{name.essential})) return nullptr;
  if (!region_->Publish(name)) return nullptr;
  Entry* entry = next_entry_++;
  // After the definition (L2); pairs with the reader's acquire.
  __atomic_store_n(&entry->id, name.id, __ATOMIC_RELEASE);
  entries[name.id] = entry;
  return entry;
}

Entry* Thread::AddEntry(uint32_t& id) {
  Name* name = Global().names.ById(id);
  Entry* entry = name != nullptr ? TryAddEntry(*name) : nullptr;
  if (entry == nullptr && name != nullptr && name->type == layout::DefinitionType::kName) {
    name = Global().names.Overflow(name->kind, name->origin);
    if (name != nullptr) entry = TryAddEntry(*name);
  }
  if (entry == nullptr) {
    CountShortage(layout::Shortage::kNoRoom);
    return nullptr;
  }
  id = name->id;
  return entry;
}

}  // namespace ringside::client
