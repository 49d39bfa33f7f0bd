/*
 * The depths and counters of each inbox over the last hour, for the console's graphs. Times are
 * Unix seconds, and are given to it. Any thread may call it. No I/O.
 */
#pragma once

#include "store/status.h"

#define HISTORY_SECONDS 3600
#define HISTORY_GAP_SECONDS 45 /* between readings that are further apart, nothing is known */

struct history *history_new(void);
void history_free(struct history *history);

/* Add a reading of all inboxes. An inbox that the report lacks was dropped, and is forgotten. */
void history_add(struct history *history, const struct report *report, int64_t now);

/* Append a JSON array of what was seen at `after` or later, for one inbox or with NULL for all. */
void history_append_json(GString *out, struct history *history, const char *inbox, int64_t after);
