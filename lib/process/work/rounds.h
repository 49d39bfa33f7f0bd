/* Tenants take turns among the items that a worker holds, as they do in the store. */
#pragma once

#include "process/work/item.h"

/*
 * Put a queue of items in rounds: the highest priority first, and within it each tenant's first
 * item, then each one's second, and so on. Equals keep their order.
 */
void rounds_arrange(GQueue *items);
