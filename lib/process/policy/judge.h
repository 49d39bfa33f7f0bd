/*
 * The *judge* decides what an attempt leads to. Each function takes an item that has run, or never
 * will, sets the outcome to be recorded, and adds the item to `decided`. An `error` may hold any
 * bytes, and is copied.
 */
#pragma once

#include "message/verdict.h"
#include "process/options.h"
#include "process/work/item.h"
#include "process/work/turn.h"

/* Set the first three members, and leave the rest zero. */
struct judge {
    const struct process_options *options;
    const struct turn *turn;
    GRand *rand; /* for jitter */

    GQueue decided; /* items, which the loop takes */
    struct retry_draws draws;
    int64_t successes;
    int64_t retries;
    int64_t dead_letters;
    int64_t recovered_ms; /* the last success of a message that had earlier asked for a hold */
};

/* The item is done. Its sends are stored with its outcome. */
void judge_done(struct judge *judge, struct item *item);

/* Count a failure against the item. If that makes it a dead letter, `reason` is the reason. */
void judge_failed(struct judge *judge, struct item *item, const char *reason, const char *error);

void judge_dead(struct judge *judge, struct item *item, const char *reason, const char *error);

/* Make the item a dead letter, which blocks its key only if --hold-key was given. */
void judge_unknown_type(struct judge *judge, struct item *item, const char *error);

/*
 * Apply a handler's verdict. If the verdict is a success, return true and decide nothing: the
 * caller keeps the item, runs the --after hooks and calls judge_done().
 */
bool judge_verdict(struct judge *judge, struct item *item, const struct verdict *verdict);

/*
 * Give the item back to the store as it came. No failure is counted, and the attempt counts only if
 * it reached a handler.
 */
void judge_release(struct judge *judge, struct item *item);

/*
 * Replace the item's outcome with a release, as if it had never started. The item is not added to
 * `decided` again.
 */
void judge_retract(struct judge *judge, struct item *item);

/*
 * The item was to run again, but a rate has no room for it. An immediate retry becomes a delayed
 * one, and the failure is counted, or else the message could fail for ever. Any other item is given
 * back, in `cohort` (see judge_postpone()) unless that is 0.
 */
void judge_defer(struct judge *judge, struct item *item, int64_t cohort);

/* The item's message has expired, so it does not start. */
void judge_expired(struct judge *judge, struct item *item);

/*
 * Make the item wait for `delay_ms`, with no failure counted. Suspects that are given the same
 * `cohort` are leased together when they come back.
 */
void judge_postpone(struct judge *judge, struct item *item, int64_t delay_ms, int32_t suspicion,
                    int64_t cohort);

/*
 * The item's handler cannot be run. It waits, with `error` in its history but no counted failure.
 */
void judge_set_aside(struct judge *judge, struct item *item, int64_t delay_ms, const char *error);

/* Run the group again under the same lease, with no failure counted. */
void judge_again(struct judge *judge, struct group *group);

/* How long to wait after this many failures. */
int64_t judge_delay_ms(struct judge *judge, int64_t failures);
