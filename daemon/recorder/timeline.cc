#include "daemon/recorder/timeline.h"

#include <algorithm>

namespace ringside::recorder {

void NameTable::Append(std::vector<model::Name> names) {
  ends_.push_back(size() + names.size());
  pieces_.push_back(std::make_shared<const std::vector<model::Name>>(std::move(names)));
}

const model::Name& NameTable::operator[](model::NameId id) const {
  const auto end = std::ranges::upper_bound(ends_, size_t{id});
  const std::vector<model::Name>& piece = *pieces_[end - ends_.begin()];
  return piece[piece.size() - (*end - id)];
}

int64_t Timeline::LastNs() const {
  int64_t last_ns = kBeforeAll;
  for (const auto& chunk : chunks) last_ns = std::max(last_ns, chunk->last_ns());
  for (const model::Thread& thread : busy_threads) {
    for (const model::OpenSpan& span : thread.open_spans) {
      last_ns = std::max(last_ns, span.start_ns);
    }
  }
  return last_ns;
}

size_t Timeline::Bytes() const {
  size_t bytes = sizeof(Timeline);
  for (model::NameId id = 0; id < names.size(); ++id)
    bytes += sizeof(model::Name) + names[id].text.size();
  for (const auto& dag : dags) bytes += dag->ops.size() * sizeof(model::Dag::Op);
  for (const auto& chunk : chunks) bytes += chunk->bytes();
  for (const Instance& instance : slowest) {
    bytes +=
        sizeof(Instance) + (instance.children ? instance.children->spans.size() * sizeof(Span) : 0);
  }
  return bytes;
}

}  // namespace ringside::recorder
