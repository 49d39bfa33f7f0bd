/* A job slot's --before or --after hooks: one process at a time, for one item after another. */
#pragma once

#include "process/dispatch/context.h"
#include "process/work/bars.h"

enum hooks_stage {
    HOOKS_BEFORE,
    HOOKS_AFTER
};

/* An item that does not pass is judged, and is no longer the slot's. */
struct hooks {
    const struct context *context;
    enum hooks_stage stage;
    const GPtrArray *commands; /* of argv */

    GQueue waiting;          /* the hooks are at the first */
    guint next;              /* the position of its hook */
    struct handler *running; /* that hook, or NULL */
    GPtrArray *passed;       /* the slot empties it */
};

void hooks_init(struct hooks *hooks, const struct context *context, enum hooks_stage stage);
void hooks_clear(struct hooks *hooks);

/* Where there are no hooks, the item has passed at once. */
void hooks_add(struct hooks *hooks, struct item *item);

/* Go on until a hook is running, or no item is waiting. */
void hooks_step(struct hooks *hooks);

/* Give back the items that `bars` call off. One whose hook is running goes when that has stopped.
 */
void hooks_call_off(struct hooks *hooks, const struct bars *bars);

/* How many items it has, passed or not. */
static inline int64_t hooks_load(const struct hooks *hooks)
{
    return hooks->waiting.length + hooks->passed->len;
}
