/*
 * A thread with a connection of its own, which renews the worker's leases and listens for news,
 * whatever the main loop is waiting for. It moves the watchdog's deadline with each renewal.
 */
#pragma once

#include "process/options.h"
#include "store/lease.h"

struct keeper_report {
    bool work;   /* messages may have become due */
    bool fenced; /* the database refused a renewal */
    bool has_state;
    enum run_state state;
};

struct keeper *keeper_new(const struct process_options *options);
void keeper_free(struct keeper *keeper);

/* Keep this holder's leases, which were last renewed no earlier than `since_ms`. */
void keeper_hold(struct keeper *keeper, const struct worker_identity *holder, int64_t since_ms);

/* Stop renewing. No handler may be running. */
void keeper_release(struct keeper *keeper);

/* When handlers must be told to stop, unless a renewal comes first. 0 while nothing is held. */
int64_t keeper_safe_until_ms(struct keeper *keeper);

/* What it has learnt since the last call. It wakes the main loop when there is something. */
struct keeper_report keeper_take_report(struct keeper *keeper);
