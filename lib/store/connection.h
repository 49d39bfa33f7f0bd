/* The wire: connecting, and waiting for the server with a deadline. For lib/store alone. */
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
    int64_t repeats; /* of a statement, in the pipeline that is being read */
    int interrupt_fd;
    bool reads_only;
    atomic_bool outlasts;
    bool has_schema; /* it was up to date when this connection last looked */
    bool too_new;
    bool may_only_read; /* its role has the view inbox.messages, and cannot write the tables */
    bool direct;        /* no pooler is in between, so the session is ours */
    struct prepared {
        const char *sql;
        int runs;
        char name[4]; /* empty until it is prepared */
    } prepared[STORE_MAX_PREPARED];
    bool listening;
    bool missed_object;  /* in the last statement that failed */
    bool wake_failed;    /* the last time that it was tried */
    bool met_duplicates; /* in the last batch that it stored */
};

/* Connect, without a look at the schema. */
bool connection_open(struct store *store, GError **error);
void connection_close(struct store *store);

/* Close it, set INBOX_ERROR_UNAVAILABLE from what libpq said, and return false. */
bool connection_fail(struct store *store, GError **error);

/* Send what is buffered, and wait for the next result, which may be NULL as in PQgetResult(). */
bool connection_next(struct store *store, PGresult **result, GError **error);

/* Say that the role may only read, as INBOX_ERROR_SETUP, and return false. */
bool connection_refuse_change(const struct store *store, GError **error);

/* Turn a failed result into an error, and return false. A useless connection is closed. */
bool connection_explain(struct store *store, const PGresult *result, bool foreign, GError **error);

/* Wait for all the results of what was sent. The caller clears the last or the failed `result`. */
bool connection_finish(struct store *store, PGresult **result, GError **error);

/* Run statements that take no parameters, and finish likewise. */
bool connection_run(struct store *store, const char *script, PGresult **result, GError **error);

bool result_has_state(const PGresult *result, const char *prefix);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(PGresult, PQclear)
