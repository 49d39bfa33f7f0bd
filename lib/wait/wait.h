/* Waiting for messages to end, for inbox-wait and inbox-serve. */
#pragma once

#include "wait/roster.h"

#define WAIT_FOR_EVER (-1)

enum wait_end {
    WAIT_ALL_DONE, /* some were selected, and each is done */
    WAIT_NOT_DONE, /* all have ended, and one is dead, removed or missing */
    WAIT_NOTHING,  /* none was selected */
    WAIT_TIMED_OUT,
    WAIT_STOPPED, /* by `stop_fd`, by the sink, or by store_interrupt() */
};

/* Declare it `g_auto(waiting_t) waiting = {...};`. */
typedef struct waiting {
    struct store *store;         /* may be a read-only store */
    const struct filter *filter; /* after wait_prepare_filter() */
    const char *inbox;           /* NULL for all */
    GArray *seqs;                /* if set, only among these seqs, as sorted int64_t */
    bool from_stdin;             /* only among the messages that stdin names */
    int64_t timeout_ms;          /* or WAIT_FOR_EVER. With 0, finish selecting and check once */
    const int *stop_fd;          /* if set, the wait stops once this is readable or hung up */
    wait_sink *sink;
    void *data;

    /* Set by wait_run(). */
    enum wait_end end;
    struct wait_counts counts; /* after a failure too */
    char *note;                /* for a person: why `end` is not WAIT_ALL_DONE; else NULL */
} waiting_t;

/* filter_prepare() for a wait: for messages in any state, or only for the `unfinished`. */
bool wait_prepare_filter(struct filter *filter, bool unfinished, GError **error);

/*
 * Block until every selected message has ended, and give each to the sink as it ends. Returns false
 * if the database cannot be used at the start, or if stdin is invalid. A later outage is waited
 * out. The store is left like a new one, with the default deadline and no watch. Any thread may
 * call this.
 */
bool wait_run(struct waiting *waiting, GError **error);

void waiting_clear(struct waiting *waiting);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(waiting_t, waiting_clear)
