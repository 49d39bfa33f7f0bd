/*
 * A span for each message or batch, by OpenTelemetry's conventions for messaging. A span lasts from
 * the first attempt until the outcome is recorded. A NULL tracer means that tracing is off. These
 * functions may still be called then, but make no spans.
 */
#pragma once

#include "process/options.h"
#include "process/work/item.h"

struct tracer;

/* Sets `*tracer` to NULL if neither --spans nor the environment asks for one. */
bool tracer_open(struct tracer **tracer, const struct process_options *options, GError **error);

/* Export what is left, waiting a second at most. */
void tracer_close(struct tracer *tracer);

/* Export what is due. Returns when to call again, or 0. */
int64_t tracer_step(struct tracer *tracer, int64_t now_ms);

/* Give one span to items that start together, except any that have one from an earlier attempt. */
void trace_begin(struct tracer *tracer, struct item *const *items, size_t count);

/* Drop the span of an item that has not begun after all. No other item may share that span. */
void trace_discard(struct item *item);

/* Note that the item's outcome never reached the database. */
void trace_note_unrecorded(const struct item *item);

/* Take the item out of its span. The span ends with the last of its items. */
void trace_end(struct tracer *tracer, struct item *item);

/* The traceparent for a handler and its sends: the item's span, or else the message's own. */
const char *trace_parent(const struct item *item);

/*
 * Append the item's envelope with trace_parent() as its traceparent. This is for a handler that has
 * no environment for each message in which to find the span.
 */
void trace_append_envelope(GString *out, const struct item *item);
