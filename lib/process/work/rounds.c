#include "process/work/rounds.h"

static int compare_places(const void *left, const void *right, G_GNUC_UNUSED void *data)
{
    const struct item *a = left;
    const struct item *b = right;

    if (item_message(a)->priority != item_message(b)->priority)
        return item_message(a)->priority > item_message(b)->priority ? -1 : 1;
    return a->round < b->round ? -1 : a->round > b->round;
}

static guint hash_lane(const void *item)
{
    return g_str_hash(item_tenant(item)) + (guint)item_message(item)->priority;
}

static gboolean share_lane(const void *a, const void *b)
{
    return item_message(a)->priority == item_message(b)->priority &&
           g_str_equal(item_tenant(a), item_tenant(b));
}

void rounds_arrange(GQueue *items)
{
    g_autoptr(GHashTable) lasts = g_hash_table_new(hash_lane, share_lane);
    bool is_arranged = true;

    for (const GList *link = items->head; link; link = link->next) {
        struct item *item = link->data;
        const struct item *last = g_hash_table_lookup(lasts, item);

        item->round = last ? last->round + 1 : 0;
        g_hash_table_add(lasts, item);
        is_arranged &= !link->prev || compare_places(link->prev->data, item, NULL) <= 0;
    }
    if (!is_arranged)
        g_queue_sort(items, compare_places, NULL);
}
