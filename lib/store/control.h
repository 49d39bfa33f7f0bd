/* Operations on whole inboxes: their names, states and settings, pruning and dropping. */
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
 * Return the names of all inboxes, or only `name` if it is given. Free them with g_strfreev(). An
 * unknown name is INBOX_ERROR_NOT_FOUND, with a message that lists the inboxes that exist.
 */
char **store_inboxes(struct store *store, const char *name, GError **error);

/* Set the inbox's state. No lease request that began before this call is granted after it. */
bool store_set_state(struct store *store, const char *inbox, enum run_state state, GError **error);

struct progress {
    enum run_state state;
    int64_t leased;
    int64_t due; /* messages that a drain has yet to start */
    int64_t workers;
};

/* Take back expired leases, end a drain that is complete, and report what is left. */
bool store_progress(struct store *store, const char *inbox, struct progress *progress,
                    GError **error);

enum prune_depth {
    PRUNE_PAYLOADS,
    PRUNE_IDS,
};

/*
 * Prune some of the messages that finished before `before_us`, in one short transaction. `*count`
 * is how many were pruned, and is 0 when none are left.
 */
bool store_prune(struct store *store, const char *inbox, enum prune_depth depth, int64_t before_us,
                 int64_t *count, GError **error);

/*
 * Prune at most `count` messages, as the inbox's settings ask, unless another session is doing so.
 * `*has_more` says whether another call would find more to prune.
 */
bool store_apply_retention(struct store *store, const char *inbox, int64_t count, bool *has_more,
                           GError **error);

enum drop_step {
    DROP_IN_USE, /* the inbox has a message, so nothing was deleted */
    DROP_UNDER_WAY,
    DROP_DONE,
};

/* Delete some of the remaining rows of an inbox that has no messages. Its name is deleted last. */
bool store_drop_empty(struct store *store, const char *inbox, enum drop_step *step, GError **error);

/*
 * Count the ids that pruning before these times would delete, and the payloads that it would delete
 * besides. A time of 0 prunes nothing.
 */
bool store_prunable(struct store *store, const char *inbox, int64_t ids_before_us,
                    int64_t payloads_before_us, int64_t *ids, int64_t *payloads, GError **error);

/*
 * Change the settings of an inbox, which is created if need be. With a `tenant`, change that
 * tenant's own settings instead. `columns` is a JSON object of the new values. After the call, no
 * lease is granted under the old limits. Settings that would contradict each other are
 * INBOX_ERROR_USAGE.
 */
bool store_change_settings(struct store *store, const char *inbox, const char *tenant,
                           const char *columns, GError **error);

/*
 * Return an object with a member for the inbox, or for every inbox if `inbox` is NULL. Each member
 * holds that inbox's settings, under their names in inbox-ctl(1). The caller owns the reference.
 */
json_t *store_settings(struct store *store, const char *inbox, GError **error);

/* Return the names of the inbox's paused tenants, sorted. Free them with g_strfreev(). */
char **store_paused_tenants(struct store *store, const char *inbox, GError **error);
