/* Dropping an inbox: its messages, its settings and its counters. */
#pragma once

#include "store/store.h"

struct drop {
    const char *inbox;
    bool force; /* even if some of its messages are unfinished or dead */
    bool dry_run;
    int64_t timeout_ms; /* for handlers to stop; below 0 for no limit */

    int64_t messages; /* how many it had */
    bool is_in_use;   /* it was not dropped, or a worker or an ingester will create it again */
};

/*
 * It goes in many short transactions, and the name goes last, so a drop that failed can be
 * repeated. INBOX_ERROR_NOT_FOUND means that there is no such inbox or, with `is_in_use`, that it
 * has messages that may not go, that they keep coming, or that the time is up.
 */
bool drop_run(struct store *store, struct drop *drop, GError **error);
