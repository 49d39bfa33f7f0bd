/* The state of the inboxes in Prometheus's text format. */
#pragma once

#include "store/status.h"

/*
 * Read and append the metrics of one inbox, or of all if `inbox` is NULL. If the depths cannot be
 * read in time, only the state and the counters are appended. Such a scrape is counted in
 * diagnostics_unavailable, as are the `missed` scrapes that found the database unreachable,
 * provided that the database accepts the write.
 */
bool metrics_append(GString *out, struct store *store, const char *inbox, int64_t missed,
                    GError **error);
