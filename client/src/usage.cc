// Uses of an API. No pause stops them: an inventory with a gap would call something unused.
#include <ringside/hooks.h>

#include "client/src/writer.h"

namespace ringside::client {
namespace {

constexpr uint32_t kMaxVariants = 64;

// Whether this call is the first of the process to set the mark.
bool FirstToMark(std::atomic<uint32_t>& mark, uint32_t generation) {
  return mark.load(std::memory_order_relaxed) != generation &&
         mark.exchange(generation) != generation;
}

// Null past the bound on a name's sets of metadata.
Name* Variant(Name& bare, NameKey key, const ringside_pair* metadata, size_t count) {
  const SortedPairs sorted(metadata, count);
  key.attributes = sorted.Items();
  if (Name* known = Global().names.Find(key.Hash())) return known;
  if (sorted.WasCut() || bare.variants >= kMaxVariants) return nullptr;
  ++bare.variants;
  return Global().names.FindOrAdd(key);
}

bool DefineFirstUse(Region& region, Name& name, uint64_t now_ticks) {
  return region.Publish(name) &&
         region.Define(layout::DefinitionType::kFirstUse, Need::kEssential, [&](Encoder& encoder) {
           encoder.Struct(layout::FirstUseDefinition{name.id, 0, now_ticks});
         });
}

void LogUse(std::string_view text, const ringside_pair* metadata, size_t count, bool once) {
  if (!Enabled()) return;
  Life* life = CurrentLife();
  const uint32_t generation = life != nullptr ? life->Generation() : 1;
  Names& names = Global().names;
  const NameKey key = {layout::NameKind::kUsage, layout::Origin::kUser, text};
  Name* bare = names.FindOrAdd(key);
  if (bare == nullptr) {
    bare = names.Overflow(key.kind, key.origin);
    count = 0;
  }
  if (bare == nullptr) return;
  Name* variant = count > 0 ? Variant(*bare, key, metadata, count) : bare;
  if (once && variant != nullptr && !FirstToMark(variant->counted_once, generation)) return;
  if (Global().print_uses && FirstToMark(bare->printed, generation)) {
    PrintLine("RINGSIDE_USAGE ", text);
  }

  Writer writer;
  if (!writer) return;
  if (FirstToMark(bare->first_used, generation) &&
      !DefineFirstUse(*writer->OwnRegion(), *bare, writer.Now())) {
    bare->first_used = 0;
  }
  if (variant == nullptr) {
    writer.CountLoss(RINGSIDE_REFUSED,
                     "a use was counted without its metadata, of which its name had too much",
                     "usage");
  }
  // A hook that reports only first uses does not know how many calls there were.
  if (once && count == 0) return;
  writer.CountUnringed((variant != nullptr ? variant : bare)->id);
}

}  // namespace

extern "C" {

// NOLINTNEXTLINE(readability-non-const-parameter): the builtin writes to it.
RINGSIDE_API void ringside_detail_usage_once(uint32_t* fired, ringside_text name) {
  if (__atomic_exchange_n(fired, 1, __ATOMIC_RELAXED) == 0) LogUse(View(name), nullptr, 0, false);
}

RINGSIDE_API void ringside_log_usage(ringside_text name, const ringside_pair* metadata,
                                     size_t count) {
  LogUse(View(name), metadata, count, false);
}

RINGSIDE_API void ringside_log_usage_once(ringside_text name, const ringside_pair* metadata,
                                          size_t count) {
  LogUse(View(name), metadata, count, true);
}

}  // extern "C"

}  // namespace ringside::client
