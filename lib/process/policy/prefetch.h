/*
 * How many messages to keep leased. The worker leases what its slots have room for or, if that is
 * more, as many as they finish in a tenth of a second plus a few round trips to the database. With
 * fast handlers, the leases therefore multiply in size with each round trip, however long a round
 * trip takes. With slow handlers, the worker takes only what it can start. When the pace falls, the
 * surplus is given back.
 */
#pragma once

#include "process/policy/polling.h"
#include "process/policy/throughput.h"
#include "process/work/backlog.h"
#include "process/work/load.h"
#include "process/work/stock.h"
#include "process/work/turn.h"

/* The most messages that a worker holds, unless its options ask for more at once. */
#define PREFETCH_MOST_ITEMS 8192

struct prefetch {
    const struct process_options *options;
    const struct stock *stock;
    const struct backlog *backlog;
    struct turn *turn;
    struct polling polling; /* the loop passes the news on to it */

    struct throughput finished;
    int64_t round_trips_ms[2]; /* of the last two leases */
    int64_t surplus_since_ms;  /* 0 while there is none */
    int64_t taken;             /* messages, for --limit */
    int64_t asked_ms;
    int64_t finished_ms; /* when a message last finished */
    bool was_idle;       /* it held nothing unfinished when it last asked, and got nothing */
    enum supply {
        SUPPLY_FLOWING,
        SUPPLY_DRY,       /* nothing more could be had at the last lease */
        SUPPLY_EXHAUSTED, /* and nothing is left to wait for, in the worker or under a limit */
    } supply;
    bool is_limited;       /* a limit kept something from the last lease */
    bool is_solo;          /* it has a suspect of a crash, which must run by itself */
    int64_t making_way_ms; /* it leases nothing until then, to become idle for a crash's suspect */
};

void prefetch_init(struct prefetch *prefetch, const struct stock *stock,
                   const struct backlog *backlog, struct turn *turn);

/* Note that an item has its outcome. */
void prefetch_note_outcome(struct prefetch *prefetch, const struct item *item);

/* Whether to lease now. If so, `request` is filled in except for its serial, and must be sent. */
bool prefetch_request(struct prefetch *prefetch, const struct load *load, enum run_state state,
                      struct lease_request *request);

/* Note the lease that a request brought. True if the look should be announced (polling.h). */
bool prefetch_receive(struct prefetch *prefetch, const struct lease *lease, int64_t round_trip_ms);

/* How many of the backlog's items to give back now, since no slot will soon be free for them. */
int64_t prefetch_surplus(struct prefetch *prefetch, const struct load *load);

/* Whether batches should run without being full, since waiting will not fill them. */
bool prefetch_is_spent(const struct prefetch *prefetch, const struct load *load,
                       enum run_state state);

/* Whether a run that ends by itself has no more messages to take. */
bool prefetch_is_over(const struct prefetch *prefetch, enum run_state state);
