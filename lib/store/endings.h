/* Learning that messages have ended: by a query, and by being woken where that is possible. */
#pragma once

#include "store/store.h"

/* Append those of `seqs` that have ended, or are not stored, in order. Both are of int64_t. */
bool store_find_ended(struct store *store, GArray *seqs, GArray *ended, GError **error);

/* A seq below those of all messages that were accepted from this time on. It may be 0. */
bool store_seq_before(struct store *store, int64_t us, int64_t *seq, GError **error);

/* After store_connect(): whether what the primary has committed may be missing here as yet. */
bool store_is_standby(const struct store *store);

/*
 * After store_connect(): ask to hear of the end of these messages, in the place of any others.
 * `is_sure` is set if each end will either be seen by a later query or be heard of, for as long as
 * store_listening_fd() has a descriptor. False if this session cannot be woken at all, as through a
 * pooler or on a standby. The store must not be listening for a worker.
 */
bool store_watch_endings(struct store *store, GArray *seqs, bool *is_sure);

/* Stop, so that workers send nothing more. Without a watch it does nothing. */
void store_unwatch_endings(struct store *store);

/*
 * The next news, without waiting: something from `first` to `last` has ended. If the connection is
 * lost, anything may have. Call it until it is false before each wait for the descriptor.
 */
bool store_next_ending(struct store *store, int64_t *first, int64_t *last);

/* Readable from the moment of store_interrupt(); never read it. */
int store_interrupt_fd(const struct store *store);
