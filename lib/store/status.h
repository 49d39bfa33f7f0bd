/*
 * What an inbox holds and who works on it. Finished messages do not add to the cost of reading it.
 */
#pragma once

#include "message/listing.h"
#include "store/control.h"
#include "store/restraints.h"

#include <jansson.h>

struct status_worker {
    const char *host;
    const char *tenant; /* NULL if it takes all */
    int64_t pid;
    int64_t in_flight;
    int64_t seen_ms; /* since its last heartbeat */
};

/* The key with the most messages waiting behind a head (its first message) that cannot run now. */
struct status_key {
    const char *key; /* NULL if there is none */
    int64_t behind;
    const char *head; /* the id of the head */
    enum listing_state state;
};

struct status {
    const char *inbox;
    enum run_state state;
    json_t *counters; /* read it with status_counter() */
    json_t *settings; /* an object, as store_settings() gives it; only with REPORT_SETTINGS */

    bool has_retention;
    int64_t depths[LISTING_REMOVED];
    int64_t oldest_ready_ms;
    int64_t oldest_unfinished_ms; /* the longest that a message has been due without ending */
    int64_t oldest_unpaused_ms;   /* likewise, ignoring the waiting messages of paused tenants */
    int64_t source_seen_ms;       /* since an ingester with a source checked in; -1 if none has */
    int64_t refused_ms;           /* since a source last refused input; -1 if none has */
    GArray *workers;              /* of struct status_worker: the live ones */

    /* Why work may be stuck. */
    struct restraints restraints;
    int64_t oldest_free_ms; /* as oldest_ready_ms, for tenants not paused, held or at a limit */
    int64_t unserved; /* ready, with no live worker for their tenant, which is not paused or held */
    const char *unserved_tenant;
    int64_t stranded;  /* leased to workers that have expired */
    int64_t held_keys; /* keys that dead letters block */
    int64_t next_retry_ms;
    const char *next_error;
    int64_t snoozed; /* with an error, and not due again yet */
    const char *snooze_error;
    struct status_key blocked;
};

/* Declare it `g_auto(report_t) report = {0};`. */
typedef struct report {
    GArray *inboxes;       /* of struct status, by name */
    bool counters_only;    /* only each inbox's name, state and counters are set */
    int64_t store_bytes;   /* on disk, for all inboxes; 0 if it could not be read */
    int64_t most_messages; /* an upper bound on the number of stored messages */

    /* What holds back vacuum. */
    const char *holder;          /* NULL if nothing does */
    int64_t holder_transactions; /* how many have begun since its snapshot */
    int64_t holder_ms;           /* for how long; 0 if that is hidden from us */

    GStringChunk *arena;
} report_t;

enum report_detail {
    REPORT_COUNTERS, /* it reads no table of messages */
    REPORT_DEPTHS,
    REPORT_CAUSES,   /* with the blocked key, the next error and the holder */
    REPORT_SETTINGS, /* as REPORT_CAUSES, plus the settings, which may list many tenants */
};

/* Fill `report`, replacing its contents, for one inbox, or for all if `inbox` is NULL. */
bool store_report(struct store *store, const char *inbox, enum report_detail detail,
                  struct report *report, GError **error);

/* Add to the counter diagnostics_unavailable of one inbox or all. */
bool store_count_unavailable(struct store *store, const char *inbox, int64_t count, GError **error);

static inline struct status *report_at(const struct report *report, guint position)
{
    return &g_array_index(report->inboxes, struct status, position);
}

static inline int64_t status_counter(const struct status *status, const char *name)
{
    return json_integer_value(json_object_get(status->counters, name));
}

void report_clear(struct report *report);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(report_t, report_clear)
