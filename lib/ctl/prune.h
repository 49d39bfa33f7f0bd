/* Pruning: deleting the payloads, and later the ids, of finished messages. */
#pragma once

#include "store/store.h"

/* How long a finished message's payload and id are kept. A negative value means for ever. */
struct retention {
    int64_t payloads_ms;
    int64_t ids_ms;
};

/* Parse the values of --payloads and --ids, either of which may be NULL. */
bool retention_parse(const char *payloads, const char *ids, struct retention *retention,
                     GError **error);

/* Prune one inbox, or all if `inbox` is NULL. */
bool prune_run(struct store *store, const char *inbox, const struct retention *retention,
               GError **error);

/* Count the messages that prune_run() would strip or delete, and change nothing. */
bool prune_count(struct store *store, const char *inbox, const struct retention *retention,
                 int64_t *count, GError **error);
