/* What is unfinished or dead, for each tenant or type. It reads no finished message. */
#pragma once

#include "message/listing.h"
#include "store/store.h"

enum breakdown_by {
    BREAKDOWN_BY_TENANT,
    BREAKDOWN_BY_TYPE,
};

/* Its texts last only for the visit. */
struct breakdown_row {
    const char *inbox;
    const char *name;                /* NULL for the messages that have none */
    int64_t depths[LISTING_REMOVED]; /* that of LISTING_DONE is 0 */
    int64_t oldest_ready_ms;
    int64_t oldest_unfinished_ms;
    const char *cause; /* why a tenant can start nothing, such as "tenant_paused"; or NULL */
};

typedef void breakdown_visitor(const struct breakdown_row *row, void *data);

/* Visit the rows of one inbox, or with NULL of each, those with the most unfinished first. */
bool store_breakdown(struct store *store, const char *inbox, enum breakdown_by by,
                     breakdown_visitor *visit, void *data, GError **error);
