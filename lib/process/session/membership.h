/*
 * The worker's *membership* of its inbox: its state in the database (state.h), the heartbeat that
 * keeps it in that state, and what it has heard of the inbox's state. The session reads this
 * struct, but never changes it directly.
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
    bool lost_messages; /* it has lost the lease on some messages since it joined */
    struct heartbeat *heartbeat;
    struct outage outage;  /* of the heartbeat, until the first renewal works */
    int64_t safe_until_ms; /* when handlers must be stopped, unless a renewal comes first */

    enum run_state inbox_state;
    int64_t paused_ms;       /* when it last heard of a pause */
    int64_t limits_revision; /* of the limits that all its items were leased under; -1 at first */
    bool has_retention;
};

/* What the worker should know before it next looks for work. */
struct work_report {
    struct work_news work_news;
    bool should_look; /* it must join again, or the inbox's state has changed */

    /* Items leased so far that must not start: all, or these tenants'. Free the names. */
    bool bars_all;
    char **barred_tenants;

    bool has_renewed; /* if so, `place` and `called_off` are set */
    struct place place;
    GArray *called_off; /* as in a renewal. Free it */
};

void membership_init(struct membership *membership, const struct process_options *options,
                     const struct stock *stock, struct turn *turn, struct trouble *trouble);
void membership_clear(struct membership *membership);

void membership_note_joined(struct membership *membership, const struct worker_identity *worker);

/* Note a lease that was asked for at `asked_ms`. */
void membership_note_lease(struct membership *membership, const struct lease *lease,
                           int64_t asked_ms, struct work_report *work);

/* Take in the heartbeat's report, and give up the leases if no renewal has come in time. */
void membership_receive(struct membership *membership, struct work_report *work);

/* Note that the leases are gone, or soon will be. */
void membership_lose(struct membership *membership, const char *why);

/* Begin to leave. No handler may be running, or start afterwards. */
void membership_begin_leaving(struct membership *membership);

/*
 * Each of these returns false if it changed nothing: the first if the worker was not leaving, and
 * the second if it had already given up.
 */
bool membership_note_left(struct membership *membership);
bool membership_give_up(struct membership *membership);
