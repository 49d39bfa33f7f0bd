/* Storing messages, so that each is stored only once. */
#pragma once

#include "store/arrival.h"
#include "store/store.h"

/*
 * Store `arrivals` in one transaction, and wake the inbox's workers. Each arrival gets its outcome,
 * `inbox` and `seq`, and a new message also gets `accepted_at_us`. If two messages have the same
 * id, the first is kept. The second gets the first's `seq`, or the dead letter's if it is kept as a
 * conflict. The database counts what was accepted, duplicate, in conflict and quarantined.
 *
 * After INBOX_ERROR_DATA nothing was stored, but some arrivals may succeed in a smaller batch.
 */
bool store_accept(struct store *store, const char *inbox, struct arrival *arrivals, size_t count,
                  GError **error);

/*
 * Test whether messages can be stored, by storing some and rolling them back. The error is never
 * INBOX_ERROR_DATA. With `expected`, an inbox that has never had a check-in (see store_check_in())
 * gets one now, so that a source that never becomes ready is noticed.
 *
 * Unless `consumer` is NULL, `*consumer` is set to DATABASE/INBOX/MARK. No other inbox on any
 * server has that name, unless it is a copy of this inbox. The caller frees the name.
 */
bool store_probe(struct store *store, const char *inbox, bool expected, char **consumer,
                 GError **error);

/* Record that a source is being read for this inbox. The error is never INBOX_ERROR_DATA. */
bool store_check_in(struct store *store, const char *inbox, GError **error);
