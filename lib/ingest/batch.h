/* Inputs that are stored together, and what became of each. */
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

/* What is known of an input beside its arrival. */
struct input_info {
    struct origin origin;
    const char *claimed_id; /* for its receipt; NULL if it had none that fits */
    enum input_fault fault; /* if it is quarantined or refused */
    bool refused;           /* it is not stored, not even as a dead letter */
    bool is_empty; /* it stands for an array with no elements, so there is nothing to store */
    enum input_part part;
    const char *container_id; /* with PART_LAST: of the message that held the array, or NULL */
};

struct batch {
    const char *inbox;
    GStringChunk *arena;
    GArray *arrivals;
    GArray *infos;  /* one for each arrival */
    size_t settled; /* this many, from the first, have their outcome */
    int64_t bytes;
    int64_t first_at_ms;
    bool urgent; /* it is not to wait for more */
    struct tally tally;
};

/* `inbox` must outlive it. */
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

/* Hold the place of an array with no elements among the receipts. The id may be NULL. */
void batch_add_empty(struct batch *batch, const char *container_id);

/*
 * Store what is not yet settled; it blocks. A message that the database will not take is found by
 * halving, and quarantined. For a source, a database that takes no message at all is
 * INBOX_ERROR_UNAVAILABLE. After an error, calling again goes on where this stopped.
 */
bool batch_store(struct batch *batch, struct store *store, const struct settings *settings,
                 GError **error);

/* For a settled input. */
enum receipt_outcome batch_outcome(const struct batch *batch, size_t i);
bool batch_is_conflict(const struct batch *batch, size_t i);
void batch_append_receipt(GString *out, const struct batch *batch, size_t i);
