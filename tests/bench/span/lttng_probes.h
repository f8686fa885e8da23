/* A span as LTTng-UST's users write one: an event at each end. LTTng includes this several times.
 */
#undef LTTNG_UST_TRACEPOINT_PROVIDER
#define LTTNG_UST_TRACEPOINT_PROVIDER bench

#undef LTTNG_UST_TRACEPOINT_INCLUDE
#define LTTNG_UST_TRACEPOINT_INCLUDE "tests/bench/span/lttng_probes.h"

#if !defined(RINGSIDE_LTTNG_PROBES_H) || defined(LTTNG_UST_TRACEPOINT_HEADER_MULTI_READ)
#define RINGSIDE_LTTNG_PROBES_H

#include <lttng/tracepoint.h>

/* NOLINTBEGIN: what these macros expand to is LTTng's code. */
LTTNG_UST_TRACEPOINT_EVENT(bench, begin, LTTNG_UST_TP_ARGS(int, id),
                           LTTNG_UST_TP_FIELDS(lttng_ust_field_integer(int, id, id)))
LTTNG_UST_TRACEPOINT_EVENT(bench, end, LTTNG_UST_TP_ARGS(int, id),
                           LTTNG_UST_TP_FIELDS(lttng_ust_field_integer(int, id, id)))
/* NOLINTEND */

#endif

#include <lttng/tracepoint-event.h> /* NOLINT(misc-header-include-cycle) */
