/* inbox-stat --by. */
#pragma once

#include "store/breakdown.h"

/* Append a row as a JSON object. */
void breakdown_append_json(GString *line, const struct breakdown_row *row, enum breakdown_by by);

/* Print a table, or lines of JSON, for one inbox, which must exist, or for all if it is NULL. */
bool breakdown_print(struct store *store, const char *inbox, enum breakdown_by by, bool json,
                     GError **error);
