#include <ringside/ringside.h>

#include "client/src/writer.h"

namespace ringside::client {
namespace {

// Graphs stay in the region for the life of the process.
constexpr uint64_t kMaxGraphBytesInAll = 256 << 20;

using Details = std::span<const ringside_pair* const>;

Digest HashGraph(std::string_view text, Details details) {
  Digest digest = Digest().Add(text);
  for (const ringside_pair* detail : details) {
    const std::string_view key = View(detail->key);
    const bool identifies =
        key == "format" || key == "hashes" || key == "device" || key == "frames";
    if (identifies && !View(detail->value).empty()) digest.Add(key).Add(View(detail->value));
  }
  return digest;
}

bool DefineGraph(Region& region, Name& name, std::string_view text, Details details,
                 uint64_t now_ticks) {
  uint32_t given = 0;
  uint64_t size_bytes = text.size();
  for (const ringside_pair* detail : details) {
    given += View(detail->value).empty() ? 0 : 1;
    size_bytes += View(detail->value).size();
  }
  return size_bytes < layout::kMaxDefinitionBytes &&
         region.graph_bytes.Take(size_bytes,
                                 std::min(kMaxGraphBytesInAll, region.SizeBytes() / 4)) >= 0 &&
         region.Publish(name) &&
         region.Define(
             layout::DefinitionType::kGraph, Need::kOrdinary,
             [&](Encoder& encoder) {
               encoder.Struct(layout::GraphDefinition{name.id, given, now_ticks});
               encoder.WholeText(text);
               for (const ringside_pair* detail : details) {
                 if (View(detail->value).empty()) continue;
                 encoder.Text(View(detail->key));
                 encoder.WholeText(View(detail->value));
               }
             });
}

}  // namespace

extern "C" RINGSIDE_API void ringside_record_graph(ringside_text name, ringside_text text,
                                                   const ringside_pair* details, size_t count) {
  if (Skips(layout::Origin::kUser)) return;
  Writer writer;
  if (!writer) return;
  if (View(text).size() > layout::kMaxGraphBytes) {
    writer.CountLoss(RINGSIDE_REFUSED, "a graph was larger than 64 MiB", "graph");
    return;
  }
  const SortedPairs sorted(details, count);
  const Digest digest = HashGraph(View(text), sorted.Items());
  FixedText<32> hash;
  hash.AppendNumber(digest.high, 16, 16);
  hash.AppendNumber(digest.low, 16, 16);
  const ringside_pair content = {Text("content"), Text(hash.View())};
  const std::array attributes = {&content};
  Name* graph = Global().names.FindOrAdd(
      {layout::NameKind::kGraph, layout::Origin::kUser, View(name), attributes});

  Region& region = *writer->OwnRegion();
  if (graph == nullptr ||
      (graph->content_published != region.Generation() &&
       !DefineGraph(region, *graph, View(text), sorted.Items(), writer.Now()))) {
    writer.CountLoss(RINGSIDE_REFUSED, "a process had no room for more distinct graphs", "graph");
    return;
  }
  graph->content_published = region.Generation();
  writer.CountUnringed(graph->id);
}

}  // namespace ringside::client
