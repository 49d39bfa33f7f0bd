/* The *stock*: counts of the items that the worker holds. */
#pragma once

#include "process/work/item.h"

struct stock {
    int64_t held;       /* items, until their outcomes are recorded */
    int64_t unfinished; /* held items that are running, or have yet to run */
    int64_t unfinished_bytes;
};

/* Count items that were just leased. */
void stock_add(struct stock *stock, const GQueue *items);

/* Note that the item has its outcome. It is then finished, unless it is to run again. */
void stock_decide(struct stock *stock, const struct item *item);

/*
 * Note that the item's outcome is recorded, or never will be. True if the caller should now free
 * the item. An item that is to run again is kept, and its group is added to `reruns` once all of
 * the group's items have been through here.
 */
bool stock_settle(struct stock *stock, struct item *item, GQueue *reruns);
