/* The queries that store messages, for the files of lib/store that put them in a transaction. */
#pragma once

#include "store/arrival.h"
#include "store/query.h"

/*
 * Set the query's SQL, with the word $BATCH in it replaced by an inbox.batch of one arrival or
 * more. Their columns are copied into parameters, after those that the query has already.
 */
void batch_fill(struct query *query, const char *sql, const struct arrival *arrivals, size_t count);

/* Fill in a call of inbox.store. It borrows `inbox`. */
void batch_query(struct query *query, const char *inbox, const struct arrival *arrivals,
                 size_t count, bool expect_new);

/* Set the arrivals' outcomes from the result of that call. True if any id was known. */
bool batch_read_outcomes(const struct query *query, const char *inbox, struct arrival *arrivals,
                         size_t count);

/*
 * Fill in a query that wakes the inbox's workers. It is a transaction apart, because one that
 * notifies holds a server-wide lock while it commits, and this one has no disk to wait for. If it
 * fails, the workers find the work by polling.
 */
void batch_wake_query(struct query *query, const char *inbox);
