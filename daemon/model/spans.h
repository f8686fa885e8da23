// A thread's spans, in the order in which they ended, so children come before their parent.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <ranges>
#include <span>

#include "daemon/model/columns.h"
#include "daemon/model/source.h"

namespace ringside::model {

struct SpanEvent {
  // The depth of a span that is not on its thread's stack: timed elsewhere, or moved here.
  static constexpr uint32_t kDetached = UINT32_MAX;

  int64_t start_ns;
  int64_t duration_ns;
  NameId name;
  // How many spans were open round it.
  uint32_t depth;

  int64_t end_ns() const { return start_ns + duration_ns; }
};

// Held field by field, so that a loop reads only what it needs, and several spans at a time.
struct SpanColumns {
  SpanColumns() = default;
  explicit SpanColumns(std::span<const SpanEvent> spans) { Assign(spans); }
  SpanColumns(std::initializer_list<SpanEvent> spans) { Assign(spans); }

  size_t size() const { return names.size(); }
  bool empty() const { return names.empty(); }
  SpanEvent operator[](size_t i) const {
    return {starts_ns[i], durations_ns[i], names[i], depths[i]};
  }
  auto events() const {
    return std::views::iota(size_t{0}, size()) |
           std::views::transform([this](size_t i) { return (*this)[i]; });
  }

  // New spans are unset.
  void Resize(size_t count) {
    starts_ns.resize(count);
    durations_ns.resize(count);
    names.resize(count);
    depths.resize(count);
  }
  void Set(size_t i, const SpanEvent& span) {
    starts_ns[i] = span.start_ns;
    durations_ns[i] = span.duration_ns;
    names[i] = span.name;
    depths[i] = span.depth;
  }
  void Assign(std::span<const SpanEvent> spans) {
    Resize(spans.size());
    for (size_t i = 0; i < spans.size(); ++i) Set(i, spans[i]);
  }

  Column<int64_t> starts_ns;
  Column<int64_t> durations_ns;
  Column<NameId> names;
  Column<uint32_t> depths;
};

}  // namespace ringside::model
