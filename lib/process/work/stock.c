#include "process/work/stock.h"

static void count_unfinished(struct stock *stock, const struct item *item, int sign)
{
    stock->unfinished += sign;
    stock->unfinished_bytes += sign * (int64_t)message_weight(item_message(item));
}

void stock_add(struct stock *stock, const GQueue *items)
{
    stock->held += items->length;
    for (const GList *link = items->head; link; link = link->next)
        count_unfinished(stock, link->data, +1);
}

void stock_decide(struct stock *stock, const struct item *item)
{
    if (item->outcome.step != OUTCOME_AGAIN)
        count_unfinished(stock, item, -1);
}

bool stock_settle(struct stock *stock, struct item *item, GQueue *reruns)
{
    struct group *rerun = g_steal_pointer(&item->rerun);
    bool runs_again = item->outcome.step == OUTCOME_AGAIN;

    if (runs_again) {
        g_clear_pointer(&item->outcome.error, g_free);
        item->started_us = 0;
    } else {
        stock->held--;
    }
    /* The item's new attempt could not be recorded, so the session gave the item back instead. */
    if (rerun && !runs_again) {
        g_ptr_array_remove(rerun->items, item);
        count_unfinished(stock, item, -1);
    }
    if (rerun && --rerun->unrecorded == 0)
        g_queue_push_tail(reruns, rerun);
    return !runs_again;
}
