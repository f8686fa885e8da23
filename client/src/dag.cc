#include "client/src/dag.h"

#include <algorithm>
#include <cstdlib>
#include <span>

#include "client/src/state.h"

namespace ringside::client {

bool Buffer::Reserve(size_t size) {
  if (size <= capacity_) return true;
  if (size > layout::kMaxDefinitionBytes) return false;
  const KeepErrno keep;
  const size_t capacity = std::max(size, capacity_ * 2);
  void* grown = std::realloc(bytes_, capacity);
  if (grown == nullptr) return false;
  bytes_ = static_cast<std::byte*>(grown);
  capacity_ = capacity;
  return true;
}

void Buffer::Free() {
  const KeepErrno keep;
  std::free(bytes_);
}

DagIds Dag::Publish(Region& region) {
  // DAGs of equal content share one definition, however many objects the program makes.
  constexpr uint64_t kDagSalt = 0x101;
  constexpr uint64_t kMaxDagBytesInAll = 256 << 20;
  if (published == region.Generation()) return {measured_id, unmeasured_id};
  if (too_large) return {};
  Digest digest;
  digest.Salt(kDagSalt).Add(edges.Bytes()).Add(extra_info_counts.Bytes()).Add(texts.Bytes());
  Name* measured = Global().names.Dag(digest);
  Name* unmeasured = Global().names.Dag(digest.Add("unmeasured"));

  const std::span all_edges(reinterpret_cast<const layout::DagEdge*>(edges.Bytes().data()),
                            edges.Bytes().size() / sizeof(layout::DagEdge));
  const auto is_good = [&](const layout::DagEdge& edge) {
    return edge.from < op_count && edge.to < op_count;
  };
  const auto good_edges = static_cast<uint32_t>(std::ranges::count_if(all_edges, is_good));
  const auto encode = [&](Encoder& encoder) {
    encoder.Struct(layout::DagDefinition{measured->id, unmeasured->id, op_count, good_edges});
    for (const layout::DagEdge& edge : all_edges) {
      if (is_good(edge)) encoder.Struct(edge);
    }
    for (const Buffer* part : {&extra_info_counts, &texts}) {
      encoder.Bytes(part->Bytes().data(), part->Bytes().size());
    }
  };
  const bool defined = measured != nullptr && unmeasured != nullptr &&
                       (measured->published == region.Generation() ||
                        (region.dag_bytes.Take(edges.Bytes().size() + texts.Bytes().size(),
                                               kMaxDagBytesInAll) >= 0 &&
                         region.Define(layout::DefinitionType::kDag, Need::kOrdinary, encode)));
  DagIds ids;
  if (defined) {
    unmeasured->published = region.Generation();
    measured->published = region.Generation();
    ids = {measured->id, unmeasured->id};
  }
  measured_id = ids.measured;
  unmeasured_id = ids.unmeasured;
  if (published.exchange(region.Generation()) != region.Generation()) {
    unreported_bad_edges = static_cast<uint32_t>(all_edges.size()) - good_edges;
  }
  return ids;
}

extern "C" {

RINGSIDE_API ringside_dag* ringside_dag_create(ringside_text name) {
  const KeepErrno keep;
  auto* dag = static_cast<ringside_dag*>(std::calloc(1, sizeof(ringside_dag)));
  if (dag == nullptr) return nullptr;
  dag->too_large = !dag->texts.Append([&](Encoder& encoder) { encoder.Text(View(name)); });
  return dag;
}

RINGSIDE_API void ringside_dag_destroy(ringside_dag* dag) {
  if (dag == nullptr) return;
  const KeepErrno keep;
  dag->edges.Free();
  dag->extra_info_counts.Free();
  dag->texts.Free();
  std::free(dag);
}

RINGSIDE_API int ringside_dag_add_op(ringside_dag* dag, ringside_text type, ringside_text engine,
                                     const ringside_text* extra_info, size_t count) {
  if (dag == nullptr) return 0;
  if (extra_info == nullptr) count = 0;
  const auto encode_count = [&](Encoder& encoder) { encoder.Struct(static_cast<uint32_t>(count)); };
  const auto encode_texts = [&](Encoder& encoder) {
    encoder.Text(View(type));
    encoder.Text(View(engine));
    for (const ringside_text info : std::span(extra_info, count)) encoder.Text(View(info));
  };
  dag->too_large = dag->too_large || dag->op_count >= layout::kMaxDagOps ||
                   !dag->extra_info_counts.Append(encode_count) || !dag->texts.Append(encode_texts);
  dag->published.store(0, std::memory_order_relaxed);
  return static_cast<int>(dag->op_count++);
}

RINGSIDE_API void ringside_dag_add_edge(ringside_dag* dag, int from, int to) {
  if (dag == nullptr) return;
  const layout::DagEdge edge = {static_cast<uint32_t>(from), static_cast<uint32_t>(to)};
  dag->too_large = dag->too_large ||
                   dag->edges.Bytes().size() >= layout::kMaxDagEdges * sizeof edge ||
                   !dag->edges.Append([&](Encoder& encoder) { encoder.Struct(edge); });
  dag->published.store(0, std::memory_order_relaxed);
}

}  // extern "C"

}  // namespace ringside::client
