/*
 * A thread with a connection of its own, which renews the worker's leases and listens for news,
 * whatever the main loop is waiting for. A renewal is the only thing that says how long the leases
 * last, and each one moves the watchdog's deadline.
 */
#pragma once

#include "process/options.h"
#include "store/listen.h"

/* The news of work, folded so that it takes the same room however long the loop is away. */
struct work_news {
    bool missed_some; /* it has begun to listen, and what came before went unheard */
    bool woke_before; /* the last look that it heard of */
    bool has_look;
    struct look look;
    int64_t look_ms; /* when it heard of it */
    bool woke_after;
};

struct heartbeat_report {
    struct work_news work_news;
    int64_t renewed_ms;     /* just before the last renewal, or 0 if there was none */
    struct renewal renewal; /* the caller clears it */
    GError *error;          /* why one failed after that; the caller frees it */
};

struct heartbeat *heartbeat_new(const struct process_options *options);
void heartbeat_free(struct heartbeat *heartbeat);

/* Renew this worker's leases, beginning at `first_ms`. */
void heartbeat_start(struct heartbeat *heartbeat, const struct worker_identity *worker,
                     int64_t first_ms);

/* Renew at once, if it has yet to try. */
void heartbeat_hurry(struct heartbeat *heartbeat);

/* Stop renewing. No handler may be running. */
void heartbeat_stop(struct heartbeat *heartbeat);

/* What it has learnt since the last call. It wakes the main loop when there is something. */
struct heartbeat_report heartbeat_take_report(struct heartbeat *heartbeat);
