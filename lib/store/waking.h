/*
 * Making messages due before their time, and ending holds. Seqs are a GArray of int64_t. A hold is
 * identified by its scope. The functions that find holds add the scopes to `scopes`, a set that
 * must free its keys.
 */
#pragma once

#include "store/store.h"

#define HOLD_SCOPE_INBOX "inbox"

/*
 * Append to `found`, in order, the `seqs` that can be woken: messages that are retrying or were
 * snoozed with a hold, and with `scheduled` any scheduled message. It changes nothing.
 */
bool store_find_wakeable(struct store *store, const GArray *seqs, bool scheduled, GArray *found,
                         GError **error);

/*
 * Make due now the messages that store_find_wakeable() would find, add their number to `*woken`,
 * and wake the workers.
 */
bool store_make_due(struct store *store, const char *inbox, const GArray *seqs, bool scheduled,
                    int64_t *woken, GError **error);

/* Find the holds of these tenants, or all holds if `tenants` is NULL. */
bool store_find_holds_of(struct store *store, const char *inbox, const GPtrArray *tenants,
                         GHashTable *scopes, GError **error);

/* Find the holds of these messages' tenants, and any other holds that the messages asked for. */
bool store_find_holds_on(struct store *store, const char *inbox, const GArray *seqs,
                         GHashTable *scopes, GError **error);

bool store_end_holds(struct store *store, const char *inbox, GHashTable *scopes, GError **error);
