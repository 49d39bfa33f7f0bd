/* inbox-stat --by. */
#pragma once

#include "store/breakdown.h"

/* Print a table, or lines of JSON, for one inbox, which must exist, or with NULL for all. */
bool breakdown_print(struct store *store, const char *inbox, enum breakdown_by by, bool json,
                     GError **error);
