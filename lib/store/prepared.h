/*
 * Frequent statements are parsed and planned once for each connection, except through a pooler,
 * which may hand each transaction to another backend. Private to lib/store.
 */
#pragma once

#include "store/store.h"

/*
 * Note that `sql`, which must be a constant, is about to run, and prepare it before its third run.
 * Do not call this within a pipeline.
 */
bool prepared_count_run(struct store *store, const char *sql, GError **error);

/* The name under which `sql` is prepared, or NULL. */
const char *prepared_name(struct store *store, const char *sql);
