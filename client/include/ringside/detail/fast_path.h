/* The inline part of a span. Nothing here is for users to name, but it is compiled into their
 * programs: a change to these structs needs a new number in the two symbols and in the soname. */
#pragma once

#include <ringside/detail/types.h>

/* This is C, which C++ also reads. NOLINTBEGIN(modernize-*,readability-identifier-naming) */
#ifdef __cplusplus
extern "C" {
#endif

/* These two lie in shared memory. The layout header specifies them. */
struct ringside_detail_entry {
  uint64_t count;
  uint32_t id;
  uint32_t reserved;
  uint64_t sums[2][3];
};

struct ringside_detail_frame {
  uint64_t start_ticks;
  uint32_t id;
  uint32_t detached;
};

/* Private to a thread. It is all zeros before its first record and in a forked child, and zeros
 * send every caller to the slow path. */
struct ringside_detail_thread {
  /* The frames in use, and in the upper half the depth of nesting. */
  uint64_t position;
  /* Spans begin inline while fewer frames are in use. Other threads clear it to ask for a look. */
  uint32_t frame_limit;
  /* Set while the thread writes, so that a signal handler takes the slow path. */
  uint32_t busy;
  /* The self time of all spans that have ended. What it gains during a span is its children's. */
  uint64_t self_ticks;
  /* Spans end inline before this time. */
  uint64_t poll_ticks;
  uint64_t head;
  uint64_t head_limit;
  /* The address that position 0 would have in the ring's present lap. */
  uintptr_t lap;
  uint64_t* shared_head;
  struct ringside_detail_frame* frames;
  const uint32_t* paused_origins;
  /* By id. */
  struct ringside_detail_entry** entries;
  uint32_t entry_count;
  uint32_t uses_tsc;
};

/* The default model of shared objects costs a call, and may allocate. A plugin that links the
 * static library and has much thread-local data of its own defines this as empty. */
#ifndef RINGSIDE_TLS_MODEL
#define RINGSIDE_TLS_MODEL __attribute__((tls_model("initial-exec")))
#endif

RINGSIDE_API extern __thread struct ringside_detail_thread* ringside_detail_thread_v1
    RINGSIDE_TLS_MODEL;
/* Not 0 while recording is disabled, or paused by the program. */
RINGSIDE_API extern uint32_t ringside_detail_off_v1;

RINGSIDE_API uint64_t ringside_ticks(void);
RINGSIDE_API void ringside_detail_begin_slow(ringside_span* span, ringside_id* site,
                                             ringside_text name);
RINGSIDE_API void ringside_detail_end_slow(ringside_span* span);
RINGSIDE_API void ringside_detail_value(ringside_id* site, ringside_text name, double value);
RINGSIDE_API __attribute__((cold)) void ringside_detail_usage_once(uint32_t* fired,
                                                                   ringside_text name);

#define RINGSIDE_DETAIL_OFF() __atomic_load_n(&ringside_detail_off_v1, __ATOMIC_RELAXED)
#define RINGSIDE_DETAIL_QUOTE(text) #text
/* Only a literal is sure to be the same each time, so that its site may keep the id. */
#define RINGSIDE_DETAIL_IS_LITERAL(name) \
  (RINGSIDE_DETAIL_QUOTE(name)[0] == '"' && __builtin_constant_p(name))
#define RINGSIDE_DETAIL_SPAN(name, literal, number) RINGSIDE_DETAIL_SPAN_AT(name, literal, number)
#define RINGSIDE_DETAIL_SPAN_AT(name, literal, number)                                \
  static ringside_id ringside_site_##number;                                          \
  ringside_span ringside_span_##number __attribute__((cleanup(ringside_detail_end))); \
  (literal) ? ringside_detail_begin(&ringside_span_##number, &ringside_site_##number, \
                                    RINGSIDE_TEXT(name))                              \
            : ringside_span_begin(&ringside_span_##number, RINGSIDE_TEXT(name))

RINGSIDE_INLINE void ringside_detail_begin(ringside_span* span, ringside_id* site,
                                           ringside_text name) {
  ringside_detail_begin_slow(span, site, name);
}

RINGSIDE_INLINE void ringside_detail_end(ringside_span* span) { ringside_detail_end_slow(span); }

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*,readability-identifier-naming) */
