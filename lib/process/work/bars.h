/*
 * Which leased items must not start, because a hold or a new limit came after their lease. They go
 * back to the store, which decides when they may. A later lease is that decision, so it is not
 * barred. An item that an operator has called off is barred too, and must also stop if it has
 * begun.
 */
#pragma once

#include "process/work/item.h"

/* Leave it zero. */
struct bars {
    int64_t latest;         /* serial, of all the bars */
    int64_t for_all;        /* serial */
    GHashTable *tenants;    /* a name, and its serial */
    GHashTable *called_off; /* a set of struct called_off, by seq; NULL if it is empty */
};

void bars_clear(struct bars *bars);

/* Bar the items of the leases up to `serial`: all of them, or those of a tenant ("" for none). */
void bars_add_all(struct bars *bars, int64_t serial);
void bars_add_tenant(struct bars *bars, const char *tenant, int64_t serial);

/* These take the place of those that were called off before. NULL is none. */
void bars_call_off(struct bars *bars, const GArray *called_off);

bool bars_is_called_off(const struct bars *bars, const struct item *item);

static inline bool bars_are_set(const struct bars *bars)
{
    return bars->latest || bars->called_off;
}

bool bars_stop(const struct bars *bars, const struct item *item);
