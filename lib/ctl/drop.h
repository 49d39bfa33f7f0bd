/* Dropping an inbox: its messages, its settings and its counters. */
#pragma once

#include "store/store.h"

struct drop {
    const char *inbox;
    bool force; /* even if some of its messages are unfinished or dead */
    bool dry_run;
    int64_t timeout_ms; /* for handlers to stop; below 0 for no limit */

    int64_t messages; /* how many messages the inbox had */
    bool is_in_use;   /* it was not dropped, or a worker or an ingester will create it again */
};

/*
 * Drop the inbox in many short transactions. Its name is deleted last, so a drop that failed can be
 * repeated. INBOX_ERROR_NOT_FOUND means that there is no such inbox, unless `is_in_use` is set.
 * Then it means that some messages need `force`, that new messages keep arriving, or that the wait
 * timed out.
 */
bool drop_run(struct store *store, struct drop *drop, GError **error);
