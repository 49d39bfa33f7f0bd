/* Connecting, and waiting for the server with a deadline. Private to lib/store. */
#pragma once

#include "base/error.h"

#include <libpq-fe.h>
#include <stdatomic.h>
#include <stdint.h>

#define STORE_MAX_PREPARED 8

struct store {
    char *db;
    PGconn *connection; /* NULL until needed, and after a failure */
    int64_t deadline_ms;
    int64_t repeats; /* queries with `repeats` set, in the pipeline that is being read */
    int interrupt_fd;
    bool reads_only;
    atomic_bool outlasts;
    bool has_schema; /* the schema was up to date when this connection last checked */
    bool too_new;
    bool may_only_read; /* the role can read the view inbox.messages, but not write the tables */
    bool direct;        /* no pooler is in between, so the session is ours */
    struct prepared {
        const char *sql;
        int runs;
        char name[4]; /* empty until it is prepared */
    } prepared[STORE_MAX_PREPARED];
    bool listening;
    bool missed_object;  /* see store_missed_object() */
    bool wake_failed;    /* the last attempt to wake workers failed */
    bool met_duplicates; /* the last batch had an id that was already stored */
};

/* Connect, without checking the schema. */
bool connection_open(struct store *store, GError **error);
void connection_close(struct store *store);

/* Close the connection, set INBOX_ERROR_UNAVAILABLE with libpq's message, and return false. */
bool connection_fail(struct store *store, GError **error);

/* Send what is buffered, and wait for the next result, which may be NULL as in PQgetResult(). */
bool connection_next(struct store *store, PGresult **result, GError **error);

/* Set INBOX_ERROR_SETUP, saying that the role may only read, and return false. */
bool connection_refuse_change(const struct store *store, GError **error);

/*
 * Turn a failed result into an error, and return false. The connection is closed if it is of no
 * further use. `foreign` says that the statement was the user's SQL.
 */
bool connection_explain(struct store *store, const PGresult *result, bool foreign, GError **error);

/* Wait for all pending results. `*result` is the last or the failed one; the caller clears it. */
bool connection_finish(struct store *store, PGresult **result, GError **error);

/* Run statements that take no parameters, and wait as connection_finish() does. */
bool connection_run(struct store *store, const char *script, PGresult **result, GError **error);

bool result_has_state(const PGresult *result, const char *prefix);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(PGresult, PQclear)
