/* The queries that store messages, for the files of lib/store that put them in a transaction. */
#pragma once

#include "store/arrival.h"
#include "store/query.h"

/*
 * Set the query's SQL to `sql`, with the word $BATCH replaced by an inbox.batch of the arrivals, of
 * which there must be at least one. The batch's columns are copied into new parameters, after those
 * that the query already has.
 */
void batch_fill(struct query *query, const char *sql, const struct arrival *arrivals, size_t count);

/* Fill in a call of inbox.store. It borrows `inbox`. */
void batch_query(struct query *query, const char *inbox, const struct arrival *arrivals,
                 size_t count, bool expect_new);

/* Set the arrivals' outcomes from the result of inbox.store. True if any id was already stored. */
bool batch_read_outcomes(const struct query *query, const char *inbox, struct arrival *arrivals,
                         size_t count);

/*
 * Fill in a query that wakes the inbox's workers. It runs in a transaction of its own, because a
 * transaction that notifies holds a server-wide lock while it commits, and a separate one need not
 * wait for the disk. If the query fails, the workers find the work by polling.
 */
void batch_wake_query(struct query *query, const char *inbox);
