/* A job slot's --before or --after hooks: one process at a time, for one item after another. */
#pragma once

#include "process/dispatch/context.h"
#include "process/work/bars.h"

enum hooks_stage {
    HOOKS_BEFORE,
    HOOKS_AFTER
};

/* An item that does not pass the hooks goes to the judge, and so leaves the slot. */
struct hooks {
    const struct context *context;
    enum hooks_stage stage;
    const GPtrArray *commands; /* of argv */

    GQueue waiting;          /* items; the hooks are working on the first */
    guint next;              /* the index in `commands` of that item's current hook */
    struct handler *running; /* that hook's process, or NULL */
    GPtrArray *passed;       /* items that have passed every hook; the slot empties it */
};

void hooks_init(struct hooks *hooks, const struct context *context, enum hooks_stage stage);
void hooks_clear(struct hooks *hooks);

/* Add an item. If there are no hooks, it passes at once. */
void hooks_add(struct hooks *hooks, struct item *item);

/* Go on until a hook is running, or no item is waiting. */
void hooks_step(struct hooks *hooks);

/*
 * Give back the items that `bars` call off. If such an item's hook is running, the hook is stopped,
 * and the item goes back when it has ended.
 */
void hooks_call_off(struct hooks *hooks, const struct bars *bars);

/* How many items the hooks have, whether waiting or passed. */
static inline int64_t hooks_load(const struct hooks *hooks)
{
    return hooks->waiting.length + hooks->passed->len;
}
