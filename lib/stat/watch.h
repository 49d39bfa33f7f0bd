/* inbox-stat --watch: the report again and again, with rates and a graph of depth. */
#pragma once

#include "store/store.h"

/*
 * Print until TERM or INT, or until stdout fails. An unreachable database is waited for. After the
 * first report, so is any other database error, except a schema that has become too new.
 */
bool watch_run(struct store *store, const char *inbox, int64_t interval_ms, bool json,
               GError **error);
