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
    GHashTable *faults; /* by routed handler or statement; the key NULL is a fault for all */
    int64_t resume_ms;  /* if not 0, the worker starts nothing until it checks again then */
};

void setup_init(struct setup *setup, const struct commands *commands, struct judge *judge,
                struct trouble *trouble);
void setup_clear(struct setup *setup);

/* Report a fault that keeps every message from running. */
void setup_fail(struct setup *setup, const GError *error);

/*
 * Report that the item's handler or hook could not be run. The item goes to the judge, and no
 * failure is counted.
 */
void setup_fail_item(struct setup *setup, struct item *item, const GError *error);

/* Like setup_fail_item(), when only the item's own handler is at fault. Other messages go on. */
void setup_set_aside(struct setup *setup, struct item *item, const GError *error);

void setup_note_success(struct setup *setup, const struct item *item);

/* Let a waiting worker go on, if it is time and its programs are in place. True if it does. */
bool setup_resume(struct setup *setup, struct turn *turn);
