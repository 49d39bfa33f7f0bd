/*
 * Faults of the set-up: a handler, hook, middleware, transport or statement that cannot be run.
 * They count against no message. A service waits and tries again; any other run ends with the
 * error.
 */
#pragma once

#include "process/dispatch/command.h"
#include "process/policy/judge.h"
#include "process/work/trouble.h"

struct setup {
    const struct commands *commands;
    struct judge *judge;
    struct trouble *trouble;
    GHashTable *faults; /* by the routed handler or statement that has one; NULL for all */
    int64_t resume_ms;  /* unless it is 0, the worker starts nothing, and checks again then */
};

void setup_init(struct setup *setup, const struct commands *commands, struct judge *judge,
                struct trouble *trouble);
void setup_clear(struct setup *setup);

/* No message can be run. */
void setup_fail(struct setup *setup, const GError *error);

/* What should handle the item could not be run, for `error`. It is judged, with no attempt spent.
 */
void setup_fail_item(struct setup *setup, struct item *item, const GError *error);

/* The same, where only the item's own handler is at fault, so that other messages go on. */
void setup_set_aside(struct setup *setup, struct item *item, const GError *error);

void setup_note_success(struct setup *setup, const struct item *item);

/* Let a waiting worker go on, if it is time and its programs are in place. True if it does. */
bool setup_resume(struct setup *setup, struct turn *turn);
