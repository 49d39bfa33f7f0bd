/* The state that all requests share. Requests run concurrently, in their connections' threads. */
#pragma once

#include "serve/guard.h"
#include "serve/history.h"
#include "store/store.h"

#include <stdatomic.h>

#define SERVICE_SHARED_STORES 8
#define SERVICE_STORES (SERVICE_SHARED_STORES + 16)

/* Requests that wait for messages have their own connections, so they delay no other request. */
enum pool {
    POOL_SHARED,
    POOL_WAITERS,
    POOLS,
    POOL_NONE, /* for a route that needs no database */
};

struct service {
    const char *inbox; /* the only one that is served; NULL for all */
    struct tokens tokens;
    struct history *history;
    atomic_int waiting;            /* requests that wait for workers */
    atomic_int_least64_t failures; /* scrapes that could not reach the database, not yet counted */
    _Atomic(GError *) fatal;       /* why the server must stop: the schema has become too new */

    /* Private. */
    int64_t clock_offset_ms;
    struct store *stores[SERVICE_STORES];
    GAsyncQueue *idle[POOLS];
};

/* Nothing connects yet. No request installs or upgrades the schema. */
void service_open(struct service *service, const char *db);

/*
 * Call this before the first request. It fails if the database cannot be used, but not if it is
 * only unreachable. From then on such failures are INBOX_ERROR_UNAVAILABLE: see store_outlast().
 */
bool service_begin(struct service *service, GError **error);

/* Unix seconds for the history. They advance steadily even if the machine's clock is changed. */
int64_t service_time(const struct service *service);

/* Set `fatal` if a call to the database failed in a way that waiting cannot fix. */
void service_note_failure(struct service *service, const GError *failure);

/* A store for this thread alone, or NULL if all stay busy for some seconds. */
struct store *service_borrow(struct service *service, enum pool pool, GError **error);
void service_return(struct service *service, enum pool pool, struct store *store);

/* Fail every call to the database, those in progress too. */
void service_interrupt(struct service *service);

void service_close(struct service *service);
