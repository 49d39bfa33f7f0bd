/*
 * A thread with a connection of its own, which renews the worker's leases and listens for news,
 * whatever the main loop is waiting for. A renewal is the only thing that says how long the leases
 * last, and each one moves the watchdog's deadline.
 */
#pragma once

#include "process/options.h"
#include "store/listen.h"

/* Notifications of work, merged so that they take constant space however long the loop is busy. */
struct work_news {
    bool missed_some; /* it has just begun to listen, so it missed any earlier notifications */
    bool woke_before; /* a wake-up came before the last look that another worker announced */
    bool has_look;
    struct look look;
    int64_t look_ms; /* when `look` was heard of */
    bool woke_after;
};

struct heartbeat_report {
    struct work_news work_news;
    int64_t renewed_ms;     /* just before the last renewal, or 0 if there was none */
    struct renewal renewal; /* the caller clears it */
    GError *error;          /* why a later renewal failed; the caller frees it */
};

struct heartbeat *heartbeat_new(const struct process_options *options);
void heartbeat_free(struct heartbeat *heartbeat);

/* Renew this worker's leases, beginning at `first_ms`. */
void heartbeat_start(struct heartbeat *heartbeat, const struct worker_identity *worker,
                     int64_t first_ms);

/* Renew at once, unless the first renewal has already been tried. */
void heartbeat_hurry(struct heartbeat *heartbeat);

/* Stop renewing. No handler may be running. */
void heartbeat_stop(struct heartbeat *heartbeat);

/* What the thread has learnt since the last call. It wakes the main loop whenever it has news. */
struct heartbeat_report heartbeat_take_report(struct heartbeat *heartbeat);
