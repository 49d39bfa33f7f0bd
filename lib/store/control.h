/* Inboxes as wholes: their names, their states and settings, pruning and dropping. */
#pragma once

#include "store/store.h"

#include <jansson.h>

/* The values are those of the gauge inbox_processor_state. */
enum run_state {
    RUN_RUNNING,
    RUN_PAUSED,
    RUN_DRAINING,
};

const char *run_state_name(enum run_state state);
enum run_state run_state_parse(const char *name);

/*
 * The names of all inboxes, or only `name` if that is given, for g_strfreev(). An unknown one is
 * INBOX_ERROR_NOT_FOUND, with the real ones in its message.
 */
char **store_inboxes(struct store *store, const char *name, GError **error);

/* No lease that began before this call is granted after it. */
bool store_set_state(struct store *store, const char *inbox, enum run_state state, GError **error);

struct progress {
    enum run_state state;
    int64_t leased;
    int64_t due; /* what a drain has yet to start */
    int64_t workers;
};

/* Take back expired leases, end a drain that is through, and say what is left. */
bool store_progress(struct store *store, const char *inbox, struct progress *progress,
                    GError **error);

enum prune_depth {
    PRUNE_PAYLOADS,
    PRUNE_IDS,
};

/* Prune some of what finished before a time, in one short transaction. At the end `*count` is 0. */
bool store_prune(struct store *store, const char *inbox, enum prune_depth depth, int64_t before_us,
                 int64_t *count, GError **error);

/*
 * Prune `count` messages at most, as the inbox's settings ask, unless someone else is doing so.
 * `*has_more` says whether another call would find some.
 */
bool store_apply_retention(struct store *store, const char *inbox, int64_t count, bool *has_more,
                           GError **error);

enum drop_step {
    DROP_IN_USE, /* it has a message, so nothing was deleted */
    DROP_UNDER_WAY,
    DROP_DONE,
};

/* Delete some of what is left of an inbox that has no messages, and in the end its name. */
bool store_drop_empty(struct store *store, const char *inbox, enum drop_step *step, GError **error);

/* How many ids pruning before these times would delete, and how many more payloads. 0 is never. */
bool store_prunable(struct store *store, const char *inbox, int64_t ids_before_us,
                    int64_t payloads_before_us, int64_t *ids, int64_t *payloads, GError **error);

/*
 * Change settings of an inbox, which is created if need be, or with a `tenant` that tenant's own.
 * `columns` is a JSON object with their new values. No lease under the old limits is granted later.
 * Settings that would contradict each other are INBOX_ERROR_USAGE.
 */
bool store_change_settings(struct store *store, const char *inbox, const char *tenant,
                           const char *columns, GError **error);

/*
 * An object with a member for the inbox, or with NULL for each inbox. That has its settings, under
 * the names that inbox-ctl(1) gives them. The caller owns the reference.
 */
json_t *store_settings(struct store *store, const char *inbox, GError **error);

/* Their names in order, for g_strfreev(). */
char **store_paused_tenants(struct store *store, const char *inbox, GError **error);
