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
    const char *run;          /* a UUID, if it must not retake what it snoozed */
    const char *inbox;
    const char *tenant; /* NULL for all */
    int64_t lease_ms;
    int64_t max_attempts;
    bool hold_key; /* for a message that becomes a dead letter by killing this worker */
};

bool store_join(struct store *store, const struct worker_identity *worker, GError **error);

/* Among the live workers with the same inbox and tenant, in the order that they joined. */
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
    bool is_held;        /* the inbox or this worker is */
    char **held_tenants; /* among those of its messages ("" for none), or NULL */
    GArray *called_off;  /* of struct called_off: all that it must stop; NULL if there is none */
    struct place place;
};

void renewal_clear(struct renewal *renewal);

/* The heartbeat: all of its leases now last `lease_ms` from some moment during the call. */
bool store_renew(struct store *store, const struct worker_identity *worker, struct renewal *renewal,
                 GError **error);

/*
 * Give back its messages, with no failure counted, and store the counts. No handler may be running.
 * If it `lost_messages` with their lease, that is counted, and the other workers are woken.
 */
bool store_leave(struct store *store, const struct worker_identity *worker, struct tally *tally,
                 bool lost_messages, GError **error);

struct lease_request {
    int64_t serial; /* greater with each call */
    int64_t count;
    int64_t at_once; /* how many it would start at once, which is all it gets near a limit */
    int64_t turn;    /* a tenant's share of them is a multiple of this */
    int64_t key_run; /* the most of one key; above 1, their outcomes must be recorded in order */
    int64_t bytes;   /* the first message may be heavier */
    bool is_urgent;  /* something may have come or fallen due since it last asked */
    bool idle;       /* it holds nothing, so it may be given the suspects of a crash */
};

/* The columns of inbox.ticket say what these mean. */
struct leased {
    struct message message;
    int32_t failures; /* the column `charges` */
    int32_t suspicion;
    int64_t cohort;
    bool holds_in_vain; /* others have succeeded since it last asked for a hold */
    bool is_capped;     /* a limit lets no more of its kind join it for now */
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
    bool solo;           /* they are suspects of a crash: take nothing else meanwhile */
    bool passed_suspect; /* such suspects wait for an idle worker */
    bool is_held;        /* the inbox or this worker is */
    bool is_limited;     /* something that is due waits for a limit, or for a hold's scout */
    int64_t rate_ms;     /* the period of the rate under which it came; 0 if there is none */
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
 * Record one message as done, with the counts, and lease the next of its key, in one transaction.
 * NULL without an error means that this is not the simple case, and store_settle() and
 * store_lease() must do the work. After an error, call store_void_lease().
 */
struct lease *store_hand_over(struct store *store, const struct worker_identity *worker,
                              const struct handover *handover, struct tally *tally, GError **error);

/* Undo a call of store_lease() that failed, even if the server has yet to run it. */
bool store_void_lease(struct store *store, const struct worker_identity *worker, int64_t serial,
                      GError **error);
