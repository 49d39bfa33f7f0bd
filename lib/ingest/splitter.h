/*
 * The splitter turns a "reading", one value or line from a file or a source, into inputs of a
 * batch. A reading is usually one input. With --each, or for a dead letter that holds a batch of
 * CloudEvents, each element of an array is an input. Inputs are handed out one at a time, so that
 * they may go into different batches. No I/O.
 */
#pragma once

#include "ingest/batch.h"
#include "ingest/mapper.h"

/* A value or a line, as it was read. */
struct input_reading {
    struct span text;
    struct origin origin;
    bool is_element; /* the reader has taken it out of the array of --each already */
    bool is_cut;     /* its end may be missing, so it is quarantined */
};

struct splitter;

/* Fails with INBOX_ERROR_USAGE for a bad --each. The arguments must outlive it. */
struct splitter *splitter_new(const struct settings *settings, struct mapper *mapper,
                              GError **error);
void splitter_free(struct splitter *splitter);

/* Whether --each names the whole input, so that a reader may split a file's arrays as they come. */
bool splitter_takes_top_level(const struct splitter *splitter);

/*
 * Start on a new reading, and drop the previous one. The reading's text must stay valid while
 * splitter_has_more() is true.
 */
void splitter_start(struct splitter *splitter, const struct input_reading *reading);

bool splitter_has_more(const struct splitter *splitter);

/* Whether the remaining inputs are part of one delivery, which --limit must not divide. */
bool splitter_is_within_delivery(const struct splitter *splitter);

/* Add the next input to `batch`. If it is quarantined, set `fault` (see ingest/fault.h). */
void splitter_add_next(struct splitter *splitter, struct batch *batch, GError **fault);
