/* Changing every message of a walk, with one transaction for each page. */
#pragma once

#include "select/walk.h"
#include "store/change.h"

/* The warning that comes with a replay. */
#define CHANGE_REPLAY_NOTE                                                                         \
    "sends and copies are still de-duplicated: if the receiving inbox already has the id, the "    \
    "message does not run there again, and is kept as a conflict if it differs"

/* Called with each page before the page is changed, in a dry run too. */
typedef bool change_observer(void *data, const struct walk *walk, GError **error);

struct change {
    enum change_kind kind;
    bool dry_run;
    int64_t spread_ms;        /* retries and replays fall due evenly over this long */
    const int64_t *priority;  /* NULL keeps each message's priority */
    change_observer *observe; /* may be NULL */
    void *observer_data;
    GArray *stopping; /* for CHANGE_STOP, as in struct targets */

    int64_t changed;   /* so far, even after a failure; in a dry run, how many would be changed */
    int64_t invalid;   /* invalid dead letters that a retry skipped */
    int64_t conflicts; /* conflicts that a retry skipped, since they were not asked for */
    int64_t stripped;  /* finished messages that a replay skipped, since their payloads are gone */
    int64_t running;   /* leased messages that a cancel skipped */
};

/* The states that a kind of change applies to, for filter_prepare(). */
unsigned change_states(enum change_kind kind);

static inline bool change_is_removal(enum change_kind kind)
{
    return kind == CHANGE_PURGE || kind == CHANGE_ERASE;
}

bool change_apply(struct change *change, struct walk *walk, GError **error);

/* The delay of a retry that is at this fraction of the spread. */
int64_t change_delay_ms(const struct change *change, double fraction);
