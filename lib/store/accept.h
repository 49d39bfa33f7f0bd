/* Storing messages, each once. */
#pragma once

#include "store/arrival.h"
#include "store/store.h"

/*
 * Store `arrivals` in one transaction, and wake the inbox's workers. It sets each outcome,
 * `inbox` and `seq` and, for a new message, `accepted_at_us`. Of two with one id, the first stands,
 * and the second gets its `seq`, or that of the dead letter if it is kept as a conflict.
 * The database counts what was accepted, duplicate, in conflict and quarantined.
 *
 * After INBOX_ERROR_DATA nothing was stored, and some of them may succeed apart.
 */
bool store_accept(struct store *store, const char *inbox, struct arrival *arrivals, size_t count,
                  GError **error);

/*
 * Learn whether messages can be stored, by storing some and taking them back. The error is never
 * INBOX_ERROR_DATA. With `expected`, an inbox that has never had a check-in gets its first.
 *
 * `*consumer`, unless that is NULL, is set to DATABASE/INBOX/MARK, which no other inbox on any
 * server has unless it is a copy of this one. The caller frees it.
 */
bool store_probe(struct store *store, const char *inbox, bool expected, char **consumer,
                 GError **error);

/* Record that a source is being read for this inbox. The error is never INBOX_ERROR_DATA. */
bool store_check_in(struct store *store, const char *inbox, GError **error);
