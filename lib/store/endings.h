/* Learning that messages have ended: by a query, and by being woken where that is possible. */
#pragma once

#include "store/store.h"

/* Append to `ended`, in order, the `seqs` that have ended or are not stored. Both hold int64_t. */
bool store_find_ended(struct store *store, GArray *seqs, GArray *ended, GError **error);

/* Find a seq below that of every message accepted at or after the time `us`. It may be 0. */
bool store_seq_before(struct store *store, int64_t us, int64_t *seq, GError **error);

/* After store_connect(): whether the server is a standby, which may lag behind the primary. */
bool store_is_standby(const struct store *store);

/*
 * After store_connect(): ask to be notified when these messages end, replacing any earlier watch.
 * `*is_sure` is set if no end can be missed: each will be either seen by a later query or notified,
 * for as long as store_listening_fd() returns a descriptor. Returns false if this session cannot be
 * notified at all, as through a pooler or on a standby. The store must not be listening for a
 * worker.
 */
bool store_watch_endings(struct store *store, GArray *seqs, bool *is_sure);

/* Stop watching, so that workers send no more notifications. Without a watch it does nothing. */
void store_unwatch_endings(struct store *store);

/*
 * Take the next notification, without waiting: some message with a seq from `first` to `last` has
 * ended. If the connection is lost, the range covers every seq. Before each wait on
 * store_listening_fd(), call this until it returns false.
 */
bool store_next_ending(struct store *store, int64_t *first, int64_t *last);

/* A descriptor that becomes readable when store_interrupt() is called. Never read from it. */
int store_interrupt_fd(const struct store *store);
