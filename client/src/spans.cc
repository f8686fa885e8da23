#include <ringside/hooks.h>

#include <algorithm>

#include "client/src/writer.h"

namespace ringside::client {
namespace {

uint32_t InternSpan(ringside_text name) {
  return Global().names.Intern({layout::NameKind::kSpan, layout::Origin::kUser, View(name)});
}

bool SkipsSpan(uint32_t id) {
  const Name* name = Global().names.ById(id);
  return name == nullptr || Skips(name->origin);
}

void BeginSpan(ringside_span& span, uint32_t id, bool detached) {
  span = {};
  if (SkipsSpan(id)) return;
  Thread* thread = CurrentThread();
  if (thread == nullptr) {
    CountShortage(layout::Shortage::kNoRoom);
    return;
  }
  span.id = id;
  if (Load(thread->busy) != 0) {
    // A signal handler, which must leave the stack alone.
    span.thread = thread;
    span.position = kSpanDetached | kSpanFrameless;
    span.start_ticks = ringside_detail_ticks(thread);
    return;
  }
  ringside_detail_set_busy(thread, 1);
  span.entry = thread->EntryFor(span.id);
  if (span.entry != nullptr) thread->Open(span, detached);
  ringside_detail_set_busy(thread, 0);
}

// Whether the span is open or stopped, and not inherited through a fork.
bool IsLive(const ringside_span& span) {
  return span.thread != nullptr && static_cast<Thread*>(span.thread)->OwnRegion() != nullptr;
}

// Fixes the span's end, and turns its self_ticks into its children's time.
void StopSpan(ringside_span& span) {
  if ((span.position & kSpanStopped) != 0) return;
  auto* thread = static_cast<Thread*>(span.thread);
  span.stop_ticks = std::max(ringside_detail_ticks(thread), span.start_ticks);
  bool nested = false;
  if (thread == ringside_detail_thread_v1 && Load(thread->busy) == 0) {
    ringside_detail_set_busy(thread, 1);
    nested = thread->Close(span);
    ringside_detail_set_busy(thread, 0);
  } else {
    thread->CloseFromElsewhere(span);
  }
  span.self_ticks = nested ? thread->self_ticks - span.self_ticks : 0;
  span.position |= kSpanStopped | (nested ? 0 : kSpanDetached);
}

void RecordStopped(ringside_span& span) {
  Writer writer;
  if (!writer) return;
  writer.SetNow(span.stop_ticks);
  const uint64_t duration = span.stop_ticks - span.start_ticks;
  const uint64_t self = duration - std::min(span.self_ticks, duration);
  if (!writer.Count(span.id, duration, self, 0)) return;
  uint16_t depth = layout::kDetached;
  if ((span.position & kSpanDetached) == 0 && writer.IsOwnerOf(span)) {
    writer->self_ticks += self;
    depth = std::min<uint64_t>((span.position & ~kSpanMarks) >> 32, layout::kDetached - 1);
  }
  writer->Emit(layout::SpanRecord{
      {span.id, depth, 0, layout::EventType::kSpan}, span.start_ticks, duration});
}

void RecordTimed(uint32_t id, const Interval& time) {
  Writer writer;
  if (!writer) return;
  if (!time.IsValid()) {
    writer.CountLoss(RINGSIDE_REFUSED, "a span's end was before its start", "span");
  } else if (writer.Count(id, time.Ticks(), time.Ticks(), time.Ns())) {
    writer->Emit(layout::SpanRecord{{id, layout::kDetached, time.Flags(), layout::EventType::kSpan},
                                    time.start,
                                    time.Duration()});
  }
}

}  // namespace

extern "C" {

RINGSIDE_API void ringside_detail_begin_slow(ringside_span* span, ringside_id* site,
                                             ringside_text name) {
  ringside_id id = __atomic_load_n(site, __ATOMIC_ACQUIRE);
  if (id == 0 && Enabled()) {
    id = InternSpan(name);
    // Publishes the name; pairs with the acquire of every thread that passes the site.
    __atomic_store_n(site, id, __ATOMIC_RELEASE);
  }
  BeginSpan(*span, id, false);
}

RINGSIDE_API void ringside_detail_end_slow(ringside_span* span) {
  if (!IsLive(*span)) return;
  StopSpan(*span);
  RecordStopped(*span);
}

RINGSIDE_API void ringside_span_begin(ringside_span* span, ringside_text name) {
  if (RINGSIDE_DETAIL_OFF() != 0 || !Enabled()) {
    *span = {};
  } else if (const uint32_t id = InternSpan(name); ringside_detail_try_begin(span, id) == 0) {
    BeginSpan(*span, id, false);
  }
}

RINGSIDE_API void ringside_span_begin_id(ringside_span* span, ringside_id name) {
  if (RINGSIDE_DETAIL_OFF() != 0 || ringside_detail_try_begin(span, name) == 0) {
    BeginSpan(*span, name, false);
  }
}

RINGSIDE_API void ringside_span_begin_detached(ringside_span* span, ringside_id name) {
  BeginSpan(*span, name, true);
}

RINGSIDE_API void ringside_span_end_detached(ringside_span* span, uint64_t children_ticks) {
  if (IsLive(*span)) {
    StopSpan(*span);
    span->self_ticks = children_ticks;
    RecordStopped(*span);
  }
  span->thread = nullptr;
}

RINGSIDE_API void ringside_span_stop(ringside_span* span) {
  if (IsLive(*span)) StopSpan(*span);
}

RINGSIDE_API void ringside_span_discard(ringside_span* span) {
  ringside_span_stop(span);
  span->thread = nullptr;
}

RINGSIDE_API void ringside_record_span(ringside_text name, int64_t start_ns, int64_t end_ns,
                                       int device) {
  if (Skips(layout::Origin::kUser)) return;
  FixedText<10> number;
  if (device >= 0) number.AppendNumber(device, 10);
  const ringside_pair attribute = {Text("device"), Text(number.View())};
  const ringside_id id = ringside_intern(RINGSIDE_KIND_SPAN, RINGSIDE_ORIGIN_USER, name, &attribute,
                                         device >= 0 ? 1 : 0);
  RecordTimed(id, {static_cast<uint64_t>(start_ns), static_cast<uint64_t>(end_ns), RINGSIDE_IN_NS});
}

RINGSIDE_API void ringside_record_span_id(ringside_id name, uint64_t start, uint64_t end,
                                          ringside_unit unit) {
  if (!SkipsSpan(name)) RecordTimed(name, {start, end, unit});
}

}  // extern "C"

}  // namespace ringside::client
