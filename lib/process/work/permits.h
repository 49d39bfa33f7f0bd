/*
 * A *permit* lets the worker start messages under the rates that are stored in the database (see
 * store/permit.h). The worker reports a permit as used once its messages have surely begun: when
 * they have ended, or a while after they reached their handlers. A lease brings its own permit, but
 * a group that is to run again waits here, briefly, to be granted a new one.
 */
#pragma once

#include "process/work/item.h"
#include "process/work/turn.h"
#include "store/permit.h"

/* Set `turn`, and leave the rest zero. */
struct permits {
    struct turn *turn;
    GQueue open;     /* of struct permit, not yet reported */
    GQueue answered; /* the open permits that have an answer, until the loop takes their groups */
    int64_t waiting; /* how many items are in the groups that are kept here */
};

void permits_clear(struct permits *permits);

/* Open a permit for the items of a lease that was just taken under a rate. */
void permits_add_lease(struct permits *permits, const GQueue *items);

/* Whether the group needs a permit to run again. If so, it is kept here until the answer comes. */
bool permits_keep_rerun(struct permits *permits, struct group *group);

/*
 * Take a group whose request for a permit has been answered, or with `all`, any group that is kept
 * here. NULL if there is none.
 */
struct group *permits_take_rerun(struct permits *permits, bool all, bool *is_granted);

/* Note that the item has reached its handler, and nothing known keeps it from beginning. */
void permit_note_start(struct item *item, int64_t now_ms);

/* Note that the item's attempt has ended, or will not begin. */
void permit_note_outcome(struct item *item);

/*
 * The report of used permits for the database, or NULL if there are none. The caller frees it. No
 * permit may have a serial above `last_serial`.
 */
struct start_report *permits_take_report(struct permits *permits, int64_t last_serial);

/*
 * If it is time to ask for some group's permit, return the tenant of each of its items, or else
 * NULL. The caller frees the array. Pass an unused serial in `*serial`. If the group has asked
 * before, that is replaced with the serial that it used then.
 */
GPtrArray *permits_take_question(struct permits *permits, int64_t *serial);

/* Note the answer to a request for a permit. `wait_ms` is as store_ask_permit() gives it. */
void permits_note_answer(struct permits *permits, int64_t serial, int64_t wait_ms);
