/*
 * A worker's side of the store: it joins, leases, renews and leaves. Once its leases have expired,
 * every call but store_leave() fails with INBOX_ERROR_FENCED, and it must join under another id.
 */
#pragma once

#include "message/message.h"
#include "store/control.h"
#include "store/tally.h"

#define WORKER_ID_BYTES 37

struct worker_identity {
    char id[WORKER_ID_BYTES]; /* a UUID: the fencing token */
    const char *run;          /* a UUID, if this run must not lease again what it has snoozed */
    const char *inbox;
    const char *tenant; /* NULL for all */
    int64_t lease_ms;
    int64_t max_attempts;
    bool hold_key; /* a message that is dead for crashing this worker still blocks its key */
};

bool store_join(struct store *store, const struct worker_identity *worker, GError **error);

/* A worker's place among the live workers with the same inbox and tenant, in order of joining. */
struct place {
    int64_t ahead;
    int64_t others;
};

/* A message that was cancelled or erased while a worker held it, in the lease with this serial. */
struct called_off {
    int64_t seq;
    int64_t serial;
};

struct renewal {
    enum run_state state;
    int64_t limits_revision; /* it rises whenever a limit changes */
    bool has_retention;
    bool is_held;        /* the inbox or this worker is on hold */
    char **held_tenants; /* held tenants of the worker's messages ("" for no tenant), or NULL */
    GArray *called_off;  /* of struct called_off: the messages to stop; NULL if there are none */
    struct place place;
};

void renewal_clear(struct renewal *renewal);

/* The heartbeat: extend all the worker's leases to `lease_ms` after some moment in this call. */
bool store_renew(struct store *store, const struct worker_identity *worker, struct renewal *renewal,
                 GError **error);

/*
 * Give back the worker's messages, with no failure counted, and store the counts. No handler may be
 * running. `lost_messages` says that the worker lost messages when its lease expired. The loss is
 * then counted, and the other workers are woken.
 */
bool store_leave(struct store *store, const struct worker_identity *worker, struct tally *tally,
                 bool lost_messages, GError **error);

struct lease_request {
    int64_t serial; /* greater with each call */
    int64_t count;
    int64_t at_once; /* how many the worker would start at once; near a limit it gets no more */
    int64_t turn;    /* a tenant's share of the lease is a multiple of this */
    int64_t key_run; /* the most messages of one key; above 1, record their outcomes in order */
    int64_t bytes;   /* a limit on total size, which the first message may exceed */
    bool is_urgent;  /* messages may have arrived or fallen due since the last request */
    bool idle;       /* the worker holds nothing, so it may be given the suspects of a crash */
};

/*
 * A leased message. inbox.ticket in share/sql/migrations/001.sql explains the counts and `cohort`.
 */
struct leased {
    struct message message;
    int32_t failures; /* counted failures: the column `charges` */
    int32_t suspicion;
    int64_t cohort;
    bool holds_in_vain; /* other messages have succeeded since it last asked for a hold */
    bool is_capped;     /* its inbox or tenant has reached a limit, so no more can be leased yet */
};

struct lease {
    int64_t serial;
    struct leased *messages; /* the highest priority first, then in the order accepted */
    size_t count;
    enum run_state state;
    int64_t limits_revision;
    bool has_retention;
    int64_t asked_us;    /* the database's clock when it got the request */
    int64_t wait_ms;     /* until more is due, which may be 0; -1 if nothing waits */
    bool solo;           /* it is for a suspect of a crash: lease nothing else meanwhile */
    bool passed_suspect; /* a suspect of a crash is waiting for an idle worker */
    bool is_held;        /* the inbox or this worker is on hold */
    bool is_limited;     /* a due message waits for a limit, or for a hold's scout (28-holds.sql) */
    int64_t rate_ms;     /* the period of the rate limit that applies to it; 0 if there is none */
    void *text;          /* private: where the messages' text is */
};

/*
 * Lease due messages, skipping those that another worker holds. The caller owns the result, which
 * may be empty. After an error the lease may still have been taken: call store_void_lease().
 */
struct lease *store_lease(struct store *store, const struct worker_identity *worker,
                          const struct lease_request *request, GError **error);
void lease_free(struct lease *lease);

struct handover {
    const struct message *done; /* it has a key, and no sends or result */
    int64_t done_serial;
    int64_t serial;  /* of the new lease */
    int64_t wait_ms; /* until the worker should call store_lease() again; above 0 */
};

/*
 * Record one message as done, with the counts, and lease the next message of its key, in one
 * transaction. NULL without an error means that this shortcut does not apply, and the caller must
 * use store_settle() and store_lease(). After an error, call store_void_lease().
 */
struct lease *store_hand_over(struct store *store, const struct worker_identity *worker,
                              const struct handover *handover, struct tally *tally, GError **error);

/* Undo a call of store_lease() that failed, even if the server has yet to run it. */
bool store_void_lease(struct store *store, const struct worker_identity *worker, int64_t serial,
                      GError **error);
