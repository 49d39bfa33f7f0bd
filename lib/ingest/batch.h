/*
 * Inputs that are stored together, and what became of each. An input is held as an "arrival" (see
 * store/accept.h), and is "settled" once its outcome is known.
 */
#pragma once

#include "ingest/fault.h"
#include "ingest/quarantine.h"
#include "message/receipt.h"
#include "store/tally.h"

#define BATCH_MAX_BYTES (4 * MIB)

/* With --each, a source's line is several inputs, and gets one receipt after the last of them. */
enum input_part {
    PART_WHOLE,
    PART_NOT_LAST,
    PART_LAST,
};

/* What is known of an input, in addition to its struct arrival. */
struct input_info {
    struct origin origin;
    const char *claimed_id; /* the id for its receipt; NULL if it had none or it was too long */
    enum input_fault fault; /* if it is quarantined or refused */
    bool refused;           /* it is not stored, not even as a dead letter */
    bool is_empty; /* it stands for an array with no elements, so there is nothing to store */
    enum input_part part;
    const char *container_id; /* with PART_LAST: the id of the array's message, or NULL */
};

struct batch {
    const char *inbox;
    GStringChunk *arena;
    GArray *arrivals;
    GArray *infos;  /* one for each arrival */
    size_t settled; /* how many inputs, counted from the first, have their outcome */
    int64_t bytes;
    int64_t first_at_ms;
    bool urgent; /* store the batch without waiting for more inputs */
    struct tally tally;
};

/* `inbox` must outlive the batch. */
struct batch *batch_new(const char *inbox);
void batch_free(struct batch *batch);

static inline size_t batch_length(const struct batch *batch)
{
    return batch->arrivals->len;
}

static inline struct arrival *batch_arrival(const struct batch *batch, size_t i)
{
    return &g_array_index(batch->arrivals, struct arrival, i);
}

static inline struct input_info *batch_info(const struct batch *batch, size_t i)
{
    return &g_array_index(batch->infos, struct input_info, i);
}

/* The arrival's text must be in the batch's arena. `bytes` is the length of its input. */
void batch_add(struct batch *batch, const struct arrival *arrival, struct input_info info,
               size_t bytes);

/*
 * Add a placeholder for an empty array, so that a source still gets its receipt in order.
 * `container_id` may be NULL.
 */
void batch_add_empty(struct batch *batch, const char *container_id);

/*
 * Store the inputs that are not yet settled. This blocks. If the database rejects a message, the
 * batch is halved until that message is found, and it is quarantined. When reading a source, a
 * database that rejects every message is INBOX_ERROR_UNAVAILABLE. After an error, another call
 * resumes where this one stopped.
 */
bool batch_store(struct batch *batch, struct store *store, const struct settings *settings,
                 GError **error);

/* These three need input `i` to be settled. */
enum receipt_outcome batch_outcome(const struct batch *batch, size_t i);
bool batch_is_conflict(const struct batch *batch, size_t i);
void batch_append_receipt(GString *out, const struct batch *batch, size_t i);
