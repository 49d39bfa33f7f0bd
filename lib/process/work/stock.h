/* The counts of what the worker holds. */
#pragma once

#include "process/work/item.h"

struct stock {
    int64_t held;       /* items, until their outcomes are recorded */
    int64_t unfinished; /* those of them that are still to run, or running */
    int64_t unfinished_bytes;
};

/* These were just leased. */
void stock_add(struct stock *stock, const GQueue *items);

/* The item has its outcome. Unless that is to run again, it is finished. */
void stock_decide(struct stock *stock, const struct item *item);

/*
 * The item's outcome is recorded, or never will be. True if the caller should now free it. One that
 * runs again is kept, and its group joins `reruns` with the last of its items.
 */
bool stock_settle(struct stock *stock, struct item *item, GQueue *reruns);
