/*
 * A span for each message or batch, by OpenTelemetry's conventions for messaging. It lasts from the
 * first attempt until the outcome is recorded. With a NULL tracer, which is tracing turned off,
 * each of these does nothing.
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

/* Give a span to items that start together, but for those that have one from an earlier attempt. */
void trace_begin(struct tracer *tracer, struct item *const *items, size_t count);

/* The item has a span to itself, and has not begun after all. */
void trace_discard(struct item *item);

/* The item's outcome never reached the database. */
void trace_note_unrecorded(const struct item *item);

/* The span ends with the last of its items. */
void trace_end(struct tracer *tracer, struct item *item);

/* What a handler and its sends descend from: the item's span, else the message's own context. */
const char *trace_parent(const struct item *item);

/* Append the envelope for a handler that has no environment of its own to find the span in. */
void trace_append_envelope(GString *out, const struct item *item);
