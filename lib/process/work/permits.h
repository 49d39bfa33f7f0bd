/*
 * The worker's permits to start messages under the stored rates. Each is reported once its messages
 * have surely begun: when they have ended, or a while after they reached their handlers. A lease
 * brings its own permit, but a group that runs again waits here, briefly, to be granted another.
 */
#pragma once

#include "process/work/item.h"
#include "process/work/turn.h"
#include "store/permit.h"

/* Set `turn`, and leave the rest zero. */
struct permits {
    struct turn *turn;
    GQueue open;     /* of struct permit, not yet reported */
    GQueue answered; /* those of them whose groups the loop has yet to take */
    int64_t waiting; /* how many items are in groups that it has not taken */
};

void permits_clear(struct permits *permits);

/* These were just leased under a rate. */
void permits_add_lease(struct permits *permits, const GQueue *items);

/* Whether this group needs a permit to run again. If so, it is kept until it has an answer. */
bool permits_keep_rerun(struct permits *permits, struct group *group);

/* A group that has had its answer, or with `all` any that is kept. NULL if there is none. */
struct group *permits_take_rerun(struct permits *permits, bool all, bool *is_granted);

/* The item's handler has it, and nothing that we know of keeps it from beginning. */
void permit_note_start(struct item *item, int64_t now_ms);

/* The item's attempt has ended, or will not begin. */
void permit_note_outcome(struct item *item);

/* What to tell the database, or NULL. No permit has a serial above `last_serial`. Free it. */
struct start_report *permits_take_report(struct permits *permits, int64_t last_serial);

/*
 * The tenants of a group for which it is time to ask, or NULL. Free them. `*serial` is an unused
 * one, and is changed if the group has asked before.
 */
GPtrArray *permits_take_question(struct permits *permits, int64_t *serial);

/* The answer, as store_ask_permit() gives it. */
void permits_note_answer(struct permits *permits, int64_t serial, int64_t wait_ms);
