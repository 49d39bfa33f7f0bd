/*
 * An operator's changes to messages of one inbox. Each call is one short transaction, wakes the
 * workers, and adds to `*changed` how many it found in a state that it applies to.
 */
#pragma once

#include "store/accept.h"

enum change_kind {
    CHANGE_RETRY,
    CHANGE_REPLAY,
    CHANGE_PURGE,
    CHANGE_CANCEL, /* a dead letter only lets go of its key */
    CHANGE_STOP,   /* the same, and what is leased is cancelled once its worker lets go of it */
    CHANGE_ERASE,  /* store_finish_erasing() must follow */
};

/* Whether messages wait again after it. */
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
    const int64_t *priority;  /* NULL keeps each one's */

    GArray *stopping; /* for CHANGE_STOP: it gains the seqs of those that were leased, as int64_t */
};

bool store_change(struct store *store, enum change_kind kind, const struct targets *targets,
                  int64_t *changed, GError **error);

/* Retry dead letters as `repairs`, one for each, whose own priorities apply. */
bool store_revise(struct store *store, const struct targets *targets, const struct arrival *repairs,
                  int64_t *changed, GError **error);

/*
 * Purge invalid letters, and store `repairs` in their place as store_accept() would, which sets
 * their outcomes. If a letter is gone, nothing is changed, and that is INBOX_ERROR_NOT_FOUND.
 */
bool store_readmit(struct store *store, const struct targets *targets, struct arrival *repairs,
                   GError **error);

/* Finish erasing what workers have let go of since. They still hold `*left` messages. */
bool store_finish_erasing(struct store *store, const char *inbox, int64_t *left, GError **error);

/* How many of these cancelled messages the inbox's workers have yet to let go of. */
bool store_count_stopping(struct store *store, const char *inbox, GArray *seqs, int64_t *count,
                          GError **error);

/* How many of these seqs, which are int64_t, are done or removed. */
bool store_count_finished(struct store *store, GArray *seqs, int64_t *count, GError **error);
