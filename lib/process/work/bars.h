/*
 * A *bar* keeps leased items from starting, because a hold or a new limit came after their lease.
 * The items go back to the store, which decides when they may start. A later lease is such a
 * decision, so its items are not barred. Leases are told apart by their serials, which rise.
 *
 * An item is *called off* if an operator has cancelled or erased its message. It is barred too, and
 * must also be stopped if it has started.
 */
#pragma once

#include "process/work/item.h"

/* Begin with all members zero. */
struct bars {
    int64_t latest;         /* the highest serial that any bar covers */
    int64_t for_all;        /* every item is barred in the leases up to this serial */
    GHashTable *tenants;    /* from a tenant's name to the highest serial barred for it */
    GHashTable *called_off; /* a set of struct called_off, by seq; NULL if it is empty */
};

void bars_clear(struct bars *bars);

/* Bar the items of the leases up to `serial`: all of them, or those of a tenant ("" for none). */
void bars_add_all(struct bars *bars, int64_t serial);
void bars_add_tenant(struct bars *bars, const char *tenant, int64_t serial);

/* Replace the set of items that are called off. NULL empties the set. */
void bars_call_off(struct bars *bars, const GArray *called_off);

bool bars_is_called_off(const struct bars *bars, const struct item *item);

static inline bool bars_are_set(const struct bars *bars)
{
    return bars->latest || bars->called_off;
}

bool bars_stop(const struct bars *bars, const struct item *item);
