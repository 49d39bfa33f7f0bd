/* Counts of unfinished messages and dead letters by tenant or type. No finished message is read. */
#pragma once

#include "message/listing.h"
#include "store/store.h"

enum breakdown_by {
    BREAKDOWN_BY_TENANT,
    BREAKDOWN_BY_TYPE,
};

/* The strings are valid only until the visitor returns. */
struct breakdown_row {
    const char *inbox;
    const char *name;                /* NULL for the messages that have none */
    int64_t depths[LISTING_REMOVED]; /* by state; always 0 for LISTING_DONE */
    int64_t oldest_ready_ms;
    int64_t oldest_unfinished_ms;
    const char *cause; /* why a tenant can start nothing, such as "tenant_paused"; or NULL */
};

typedef void breakdown_visitor(const struct breakdown_row *row, void *data);

/*
 * Visit the rows of one inbox, or of all if `inbox` is NULL. The rows with the most unfinished
 * messages come first.
 */
bool store_breakdown(struct store *store, const char *inbox, enum breakdown_by by,
                     breakdown_visitor *visit, void *data, GError **error);
