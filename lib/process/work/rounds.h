/* Tenants take turns among the items that a worker holds, as they do in the store. */
#pragma once

#include "process/work/item.h"

/*
 * Sort a queue of items into rounds. The highest priority comes first. Within a priority comes each
 * tenant's first item, then each tenant's second, and so on. The sort is stable.
 */
void rounds_arrange(GQueue *items);
