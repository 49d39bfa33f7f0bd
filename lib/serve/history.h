/*
 * The depths and counters of each inbox over the last hour, for the console's graphs. Times are
 * Unix seconds, and the caller supplies them. Any thread may call these functions. No I/O.
 */
#pragma once

#include "store/status.h"

#define HISTORY_SECONDS 3600
#define HISTORY_GAP_SECONDS 45 /* readings that are further apart leave a gap */

struct history *history_new(void);
void history_free(struct history *history);

/* Add a reading of all inboxes. An inbox that the report lacks was dropped, and is forgotten. */
void history_add(struct history *history, const struct report *report, int64_t now);

/* Append a JSON array of the samples from `after` on, for one inbox, or for all if it is NULL. */
void history_append_json(GString *out, struct history *history, const char *inbox, int64_t after);
