#include "process/work/bars.h"

/* Rather than remember more tenants than this, it bars them all once. */
#define MOST_TENANTS 10000

void bars_clear(struct bars *bars)
{
    g_clear_pointer(&bars->tenants, g_hash_table_unref);
}

void bars_add_all(struct bars *bars, int64_t serial)
{
    bars->latest = bars->for_all = serial;
    bars_clear(bars);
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

bool bars_stop(const struct bars *bars, const struct item *item)
{
    int64_t own = item->outcome.serial;
    const int64_t *barred;

    if (!bars->latest || own > bars->latest)
        return false;
    if (own <= bars->for_all)
        return true;
    barred = g_hash_table_lookup(bars->tenants, item_tenant(item));
    return barred && own <= *barred;
}
