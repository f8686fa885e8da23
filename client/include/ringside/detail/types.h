/* The types and macros that Ringside's public headers share. */
#pragma once

/* This is C, which C++ also reads. NOLINTBEGIN(modernize-*,readability-identifier-naming) */
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define RINGSIDE_API __attribute__((visibility("default")))
#define RINGSIDE_INLINE static inline __attribute__((always_inline, unused))
#define RINGSIDE_UNLIKELY(condition) __builtin_expect(!!(condition), 0)

#ifdef __cplusplus
#define RINGSIDE_NULL nullptr
#define RINGSIDE_ZEROS \
  {                    \
  }
#define RINGSIDE_CAST(type, value) static_cast<type>(value)
#else
#define RINGSIDE_NULL NULL
#define RINGSIDE_ZEROS {0}
#define RINGSIDE_CAST(type, value) ((type)(value))
#endif

/* Any bytes. They need no terminator. */
typedef struct ringside_text {
  const char* data;
  size_t size;
} ringside_text;

typedef struct ringside_pair {
  ringside_text key;
  ringside_text value;
} ringside_pair;

/* Stands for an interned name, also in forked children. 0 stands for none. */
typedef uint32_t ringside_id;

/* An open span. Its fields are private. */
typedef struct ringside_span {
  /* Null unless the span is open. */
  struct ringside_detail_thread* thread;
  struct ringside_detail_entry* entry;
  uint64_t start_ticks;
  /* The thread's self_ticks and position when the span began. */
  uint64_t self_ticks;
  uint64_t position;
  uint64_t stop_ticks;
  ringside_id id;
} ringside_span;

typedef struct ringside_dag ringside_dag;
typedef struct ringside_dag_run ringside_dag_run;

/* The text of a C string, which may be null. */
RINGSIDE_INLINE ringside_text ringside_str(const char* string) {
  ringside_text text = {string, string ? strlen(string) : 0};
  return text;
}
/* NOLINTEND(modernize-*,readability-identifier-naming) */

#ifdef __cplusplus
namespace ringside {
namespace detail {

inline ringside_text Text(const char* string) { return {string, string ? strlen(string) : 0}; }

template <typename String>
auto Text(const String& string) -> decltype(ringside_text{string.data(), string.size()}) {
  return {string.data(), string.size()};
}

}  // namespace detail
}  // namespace ringside
#define RINGSIDE_TEXT(string) ::ringside::detail::Text(string)
#else
#define RINGSIDE_TEXT(string) ringside_str(string)
#endif
