/* The state of the inboxes in Prometheus's text format. */
#pragma once

#include "store/status.h"

/*
 * Read and append the metrics of one inbox, or with NULL of all. If the depths cannot be read in
 * time, the counters come alone. That is counted, and so are the `missed` scrapes that found no
 * database, but only where the database takes the write.
 */
bool metrics_append(GString *out, struct store *store, const char *inbox, int64_t missed,
                    GError **error);
