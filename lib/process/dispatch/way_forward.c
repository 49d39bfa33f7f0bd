/* --to inbox:NAME: each message is done at once, and sends a copy of itself to each such inbox. */
#include "process/dispatch/ways.h"
#include "process/work/sends.h"

static void *open_forward(struct slot *slot)
{
    return slot;
}

static void close_forward(G_GNUC_UNUSED void *state)
{
}

static bool start(void *state, const GPtrArray *items, G_GNUC_UNUSED GError **error)
{
    struct slot *slot = state;
    struct item *item = items->pdata[0];
    const GPtrArray *inboxes = slot->context->options->to_inboxes;

    for (guint i = 0; i < inboxes->len; i++)
        sends_forward(&item->sends, item_message(item), inboxes->pdata[i], trace_parent(item));
    slot_report_verdict(slot, item, NULL);
    return true;
}

const struct way way_forward = {.open = open_forward, .close = close_forward, .start = start};
