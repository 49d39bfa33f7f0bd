/*
 * The worker as the database knows it: its state, the heartbeat that keeps it in that state, and
 * what it has heard of its inbox's state. The session reads the members, and changes none.
 */
#pragma once

#include "process/session/heartbeat.h"
#include "process/session/outage.h"
#include "process/session/state.h"
#include "process/work/stock.h"
#include "process/work/trouble.h"
#include "process/work/turn.h"

struct membership {
    const struct process_options *options;
    const struct stock *stock;
    struct turn *turn;
    struct trouble *trouble;

    enum session_state state;
    bool lost_messages; /* with its leases, since it joined */
    struct heartbeat *heartbeat;
    struct outage outage;  /* of the heartbeat, while none has worked */
    int64_t safe_until_ms; /* when handlers must be stopped, unless a renewal comes first */

    enum run_state inbox_state;
    int64_t paused_ms;       /* when it last heard of a pause */
    int64_t limits_revision; /* that all it holds was leased under, or -1 before the first */
    bool has_retention;
};

/* What the worker should know before it next looks for work. */
struct work_report {
    struct work_news work_news;
    bool should_look; /* it must join again, or the inbox's state has changed */

    /* What it has leased so far must not start: any of it, or that of these tenants. Free them. */
    bool bars_all;
    char **barred_tenants;

    bool has_renewed; /* the next two are set */
    struct place place;
    GArray *called_off; /* as in a renewal. Free it */
};

void membership_init(struct membership *membership, const struct process_options *options,
                     const struct stock *stock, struct turn *turn, struct trouble *trouble);
void membership_clear(struct membership *membership);

void membership_note_joined(struct membership *membership, const struct worker_identity *worker);

/* The answer to a lease that was asked for at `asked_ms`. */
void membership_note_lease(struct membership *membership, const struct lease *lease,
                           int64_t asked_ms, struct work_report *work);

/* Take in what the heartbeats have brought, or failed to bring in time. */
void membership_receive(struct membership *membership, struct work_report *work);

/* The leases are gone, or soon will be. */
void membership_lose(struct membership *membership, const char *why);

/* No handler is running, and none will start. */
void membership_begin_leaving(struct membership *membership);

/* These two return false, and do nothing, if it was not leaving, or had given up before. */
bool membership_note_left(struct membership *membership);
bool membership_give_up(struct membership *membership);
