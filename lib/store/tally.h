/* Counts to be added to the table inbox.tally, other than those that the database keeps itself. */
#pragma once

#include "message/source_event.h"
#include "store/store.h"

enum tally_counter {
    TALLY_BATCH_FALLBACK,
    TALLY_BATCH_FLUSH_FAILED,
    TALLY_ACK_FAILED_AFTER_ACCEPT,
    TALLY_PASSES,
    TALLY_LOOP_ERRORS,
    TALLY_LEASES_ACQUIRED,
    TALLY_PERSIST_REJECTED,
    TALLY_PERSIST_FAILED,
    TALLY_REFUSED, /* the first of one counter for each refusal reason, in their order */
    TALLY_COUNTERS = TALLY_REFUSED + REFUSAL_REASONS,
};

#define TALLY_BUCKETS 14

/* The upper bounds of the histogram of dispatch durations. */
extern const int64_t tally_bucket_ms[TALLY_BUCKETS];

struct tally {
    int64_t counts[TALLY_COUNTERS];
    int64_t buckets[TALLY_BUCKETS]; /* stored as "duration_le_MS"; not cumulative */
    int64_t duration_count;
    int64_t duration_sum_us;
};

void tally_observe(struct tally *tally, int64_t duration_us);

/* Add `from` to `to`, and zero `from`. */
void tally_move(struct tally *to, struct tally *from);

/* Return a JSON object of the counts that are not zero, or NULL if all are. The caller frees it. */
char *tally_format(const struct tally *tally);

/* Store the counts, if there are any, and zero them. */
bool store_count(struct store *store, const char *inbox, struct tally *tally, GError **error);
