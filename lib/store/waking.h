/*
 * Making messages due before their time, and ending holds. Seqs are a GArray of int64_t. A hold is
 * known by its scope, and the functions that find holds add their scopes to a set that frees them.
 */
#pragma once

#include "store/store.h"

#define HOLD_SCOPE_INBOX "inbox"

/*
 * Add to `found` those of `seqs` that are retrying, or were snoozed with a hold, or with
 * `scheduled` are scheduled for any reason. They come in order. It only reads.
 */
bool store_find_wakeable(struct store *store, const GArray *seqs, bool scheduled, GArray *found,
                         GError **error);

/* Make the same due now, wake the workers, and add their number to `*woken`. */
bool store_make_due(struct store *store, const char *inbox, const GArray *seqs, bool scheduled,
                    int64_t *woken, GError **error);

/* The holds of these tenants, or with NULL all holds. */
bool store_find_holds_of(struct store *store, const char *inbox, const GPtrArray *tenants,
                         GHashTable *scopes, GError **error);

/* The holds of these messages' tenants, and any others that they asked for. */
bool store_find_holds_on(struct store *store, const char *inbox, const GArray *seqs,
                         GHashTable *scopes, GError **error);

bool store_end_holds(struct store *store, const char *inbox, GHashTable *scopes, GError **error);
