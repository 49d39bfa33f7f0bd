/*
 * What an outcome leads to. Each function takes an item that has run, or never will, sets what is
 * to be recorded, and adds the item to `decided`. Errors may be any bytes, and are copied.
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
    int64_t recovered_ms; /* when a message last succeeded that had asked for an earlier hold */
};

/* Its sends go with it. */
void judge_done(struct judge *judge, struct item *item);

/* It failed by itself. `reason` is its dead letter's, if this was its last attempt. */
void judge_failed(struct judge *judge, struct item *item, const char *reason, const char *error);

void judge_dead(struct judge *judge, struct item *item, const char *reason, const char *error);

/* A dead letter too, but one that blocks its key only if --hold-key asks for that. */
void judge_unknown_type(struct judge *judge, struct item *item, const char *error);

/*
 * Apply a handler's verdict. True if it succeeded instead: then it is still the caller's, for the
 * --after hooks and judge_done().
 */
bool judge_verdict(struct judge *judge, struct item *item, const struct verdict *verdict);

/* It goes back as it came, with no attempt spent. */
void judge_release(struct judge *judge, struct item *item);

/* Turn its outcome into a release with no attempt spent. It is not added to `decided` again. */
void judge_retract(struct judge *judge, struct item *item);

/*
 * It was to run again, and a rate has no room. An immediate retry becomes a later one, and the
 * failure counts, or it could fail for ever. Any other goes back, in `cohort` unless that is 0.
 */
void judge_defer(struct judge *judge, struct item *item, int64_t cohort);

/* Its time has passed, so it does not start. */
void judge_expired(struct judge *judge, struct item *item);

/* It waits, with no attempt spent. Suspects with one `cohort` come back together. */
void judge_postpone(struct judge *judge, struct item *item, int64_t delay_ms, int32_t suspicion,
                    int64_t cohort);

/* Its handler cannot be run, so it waits likewise, with `error` in its history. */
void judge_set_aside(struct judge *judge, struct item *item, int64_t delay_ms, const char *error);

/* The group runs again under the same lease, with no attempt spent. */
void judge_again(struct judge *judge, struct group *group);

/* How long to wait after this many failures. */
int64_t judge_delay_ms(struct judge *judge, int64_t failures);
