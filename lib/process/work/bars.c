#include "process/work/bars.h"

/* Rather than remember more tenants than this, bar every item that has been leased so far. */
#define MOST_TENANTS 10000

void bars_clear(struct bars *bars)
{
    g_clear_pointer(&bars->tenants, g_hash_table_unref);
    bars_call_off(bars, NULL);
}

void bars_add_all(struct bars *bars, int64_t serial)
{
    bars->latest = bars->for_all = serial;
    g_clear_pointer(&bars->tenants, g_hash_table_unref);
}

void bars_add_tenant(struct bars *bars, const char *tenant, int64_t serial)
{
    if (!bars->tenants)
        bars->tenants = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    bars->latest = serial;
    g_hash_table_insert(bars->tenants, g_strdup(tenant), g_memdup2(&serial, sizeof serial));
    if (g_hash_table_size(bars->tenants) > MOST_TENANTS)
        bars_add_all(bars, serial);
}

void bars_call_off(struct bars *bars, const GArray *called_off)
{
    g_clear_pointer(&bars->called_off, g_hash_table_unref);
    if (!called_off)
        return;
    bars->called_off = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    for (guint i = 0; i < called_off->len; i++) {
        const struct called_off *one = &g_array_index(called_off, struct called_off, i);

        g_hash_table_add(bars->called_off, g_memdup2(one, sizeof *one));
    }
}

bool bars_is_called_off(const struct bars *bars, const struct item *item)
{
    const struct called_off *found =
        bars->called_off ? g_hash_table_lookup(bars->called_off, &item->outcome.seq) : NULL;

    return found && found->serial == item->outcome.serial;
}

bool bars_stop(const struct bars *bars, const struct item *item)
{
    int64_t own = item->outcome.serial;
    const int64_t *barred;

    if (bars_is_called_off(bars, item))
        return true;
    if (!bars->latest || own > bars->latest)
        return false;
    if (own <= bars->for_all)
        return true;
    barred = g_hash_table_lookup(bars->tenants, item_tenant(item));
    return barred && own <= *barred;
}
