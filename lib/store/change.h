/*
 * An operator's changes to messages of one inbox. Each change is one short transaction, and wakes
 * the workers. It adds to `*changed` the number of messages that were in a state that it applies
 * to.
 */
#pragma once

#include "store/accept.h"

enum change_kind {
    CHANGE_RETRY,
    CHANGE_REPLAY,
    CHANGE_PURGE,
    CHANGE_CANCEL, /* a dead letter stays as it is, but releases its key */
    CHANGE_STOP,   /* as CHANGE_CANCEL; a leased message is cancelled once its worker lets go */
    CHANGE_ERASE,  /* store_finish_erasing() must follow */
};

/* Whether the change puts messages back in the queue. */
static inline bool change_is_revival(enum change_kind kind)
{
    return kind == CHANGE_RETRY || kind == CHANGE_REPLAY;
}

struct targets {
    const char *inbox;
    size_t count;
    const int64_t *seqs;

    /* For a retry or a replay. */
    int64_t start_us;
    const int64_t *delays_ms; /* after the start, one for each seq */
    const int64_t *priority;  /* NULL keeps each message's priority */

    GArray *stopping; /* for CHANGE_STOP: the seqs of leased messages are appended, as int64_t */
};

bool store_change(struct store *store, enum change_kind kind, const struct targets *targets,
                  int64_t *changed, GError **error);

/* Retry each dead letter as the corresponding message of `repairs`, with that repair's priority. */
bool store_revise(struct store *store, const struct targets *targets, const struct arrival *repairs,
                  int64_t *changed, GError **error);

/*
 * Purge invalid dead letters, and store `repairs` in their place as store_accept() would, setting
 * their outcomes. If one of the dead letters is gone, change nothing and fail with
 * INBOX_ERROR_NOT_FOUND.
 */
bool store_readmit(struct store *store, const struct targets *targets, struct arrival *repairs,
                   GError **error);

/*
 * Finish erasing the messages that were leased when they were erased, and that their workers have
 * since let go of. `*left` is set to the number that workers still hold.
 */
bool store_finish_erasing(struct store *store, const char *inbox, int64_t *left, GError **error);

/* How many of these cancelled messages the inbox's workers have yet to let go of. */
bool store_count_stopping(struct store *store, const char *inbox, GArray *seqs, int64_t *count,
                          GError **error);

/* How many of these seqs, which are int64_t, are done or removed. */
bool store_count_finished(struct store *store, GArray *seqs, int64_t *count, GError **error);
