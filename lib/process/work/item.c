#include "process/work/item.h"

#include "process/work/sends.h"

/*
 * The message's expiry on our clock, erring early. The database's clock is the one that counts, and
 * it was read some time after our clock showed `asked_ms`.
 */
static int64_t expiry_of(const struct message *message, const struct lease *lease, int64_t asked_ms)
{
    if (!message->expires_at_us)
        return 0;
    return MAX(asked_ms + (message->expires_at_us - lease->asked_us) / 1000 - 1, 1);
}

void items_from_lease(struct lease *lease, int64_t asked_ms, int64_t now_ms, GQueue *items)
{
    struct leased_items *siblings;

    if (lease->count == 0) {
        lease_free(lease);
        return;
    }
    siblings = g_malloc(sizeof *siblings + lease->count * sizeof *siblings->items);
    siblings->lease = lease;
    siblings->left = lease->count;
    for (size_t i = 0; i < lease->count; i++) {
        struct leased *leased = &lease->messages[i];
        struct item *item = &siblings->items[i];

        *item = (struct item){
            .outcome = {.seq = leased->message.seq,
                        .serial = lease->serial,
                        .keyed = leased->message.key},
            .leased = leased,
            .siblings = siblings,
            .link = {.data = item},
            .leased_ms = now_ms,
            .expires_ms = expiry_of(&leased->message, lease, asked_ms),
        };
        item_push(items, item);
    }
}

void item_free(struct item *item)
{
    struct leased_items *siblings = item->siblings;

    g_free(item->outcome.error);
    g_free(item->outcome.result);
    g_clear_pointer(&item->sends, sends_free);
    if (--siblings->left == 0) {
        lease_free(siblings->lease);
        g_free(siblings);
    }
}

int item_compare_seqs(const void *a, const void *b)
{
    int64_t left = (*(struct item *const *)a)->outcome.seq;
    int64_t right = (*(struct item *const *)b)->outcome.seq;

    return left < right ? -1 : left > right;
}

struct group *group_new(enum window_mode mode)
{
    struct group *group = g_new0(struct group, 1);

    group->items = g_ptr_array_new();
    group->mode = mode;
    return group;
}

void group_free(struct group *group)
{
    g_ptr_array_unref(group->items);
    g_free(group);
}
