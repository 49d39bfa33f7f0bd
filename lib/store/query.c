/* Running queries: each call is one pipeline, with BEGIN, the settings and COMMIT around them. */
#include "store/query.h"

#include "base/log.h"
#include "base/units.h"
#include "embedded.h"
#include "store/connection.h"
#include "store/look.h"
#include "store/prepared.h"

#define DEADLOCK_TRIES 5

/*
 * The server's timeouts include the time that parameters and results spend in transit. So large
 * parameters get the extra time that a slow link needs, and a result that may be large gets an
 * hour.
 */
#define QUICK_BYTES MIB
#define SLOW_BYTES_A_MS 100
#define BULKY_MS 3600000

static bool goes_by_function(const struct store *store, const struct query *query)
{
    return store->may_only_read && look_exists(query->sql);
}

static bool send_query(struct store *store, const struct query *query)
{
    g_autofree char *call =
        goes_by_function(store, query) ? look_call(query->sql, query->count) : NULL;
    const char *sql = call ? call : query->sql;
    const char *name = query->repeats ? "" : prepared_name(store, sql);

    if (name)
        return PQsendQueryPrepared(store->connection, name, query->count, query->values,
                                   query->lengths, query->formats, 1);
    if (query->describe)
        return PQsendDescribePrepared(store->connection, "");
    if (query->parse_only)
        return PQsendPrepare(store->connection, "", query->sql, query->count, query->types);
    return PQsendQueryParams(store->connection, sql, query->count, query->types, query->values,
                             query->lengths, query->formats, 1);
}

static bool send_plain(struct store *store, const char *sql)
{
    return send_query(store, &(struct query){.sql = sql});
}

static int64_t timeout_ms(const struct store *store, const struct query *queries, size_t count)
{
    int64_t bytes = 0;

    if (!store->deadline_ms || queries[0].foreign)
        return store->deadline_ms;
    for (size_t i = 0; i < count && (i == 0 || !queries[i].apart); i++) {
        for (int j = 0; j < queries[i].count; j++)
            bytes += queries[i].lengths[j];
    }
    return MIN(store->deadline_ms + MAX(bytes - QUICK_BYTES, 0) / SLOW_BYTES_A_MS +
                   (queries[0].bulky ? BULKY_MS : 0),
               G_MAXINT);
}

/* `first` begins a transaction, and is the first of `count` queries that are left to send. */
static bool send_begin(struct store *store, const struct query *first, size_t count)
{
    g_auto(query_t) settings = {.sql = sql_begin};

    query_add_integer(&settings, timeout_ms(store, first, count));
    query_add_bool(&settings, first->indexed);
    query_add_bool(&settings, first->frequent);
    return send_plain(store, "BEGIN ISOLATION LEVEL READ COMMITTED") &&
           send_query(store, &settings);
}

static bool begins(const struct query *queries, size_t at)
{
    return at == 0 || queries[at].apart;
}

static bool ends(const struct query *queries, size_t at, size_t count)
{
    return at + 1 == count || queries[at + 1].apart;
}

static bool send_all(struct store *store, const struct query *queries, size_t count)
{
    if (!PQenterPipelineMode(store->connection))
        return false;
    for (size_t i = 0; i < count; i++) {
        if ((begins(queries, i) && !send_begin(store, &queries[i], count - i)) ||
            !send_query(store, &queries[i]) ||
            (ends(queries, i, count) && !send_plain(store, "COMMIT")))
            return false;
    }
    return PQpipelineSync(store->connection);
}

struct reading {
    struct store *store;
    PGresult *failure; /* the first failure; the server skips what follows it */
    bool foreign;      /* the user's SQL caused it */
    GError *lost;
    bool committed; /* all but the optional queries have committed */
};

/* Read one statement's result, into `keep` unless that is NULL. */
static void read_result(struct reading *reading, PGresult **keep, bool foreign)
{
    PGresult *result = NULL;

    while (!reading->lost && connection_next(reading->store, &result, &reading->lost) && result) {
        ExecStatusType status = PQresultStatus(result);

        if (status == PGRES_FATAL_ERROR && !reading->failure) {
            reading->failure = result;
            reading->foreign = foreign;
        } else if (keep && !*keep) {
            *keep = result;
        } else {
            PQclear(result);
        }
        if (status == PGRES_COPY_IN || status == PGRES_COPY_OUT) {
            connection_close(reading->store);
            error_set(&reading->lost, INBOX_ERROR_SETUP, "COPY cannot be used here");
        } else if (status == PGRES_PIPELINE_SYNC) {
            return;
        }
    }
}

static void read_all(struct reading *reading, struct query *queries, size_t count)
{
    bool foreign = false;

    for (size_t i = 0; i < count; i++) {
        if (queries[i].optional && !reading->failure && !reading->lost)
            reading->committed = true;
        if (begins(queries, i)) {
            read_result(reading, NULL, false);
            read_result(reading, NULL, false);
        }
        g_clear_pointer(&queries[i].result, PQclear);
        read_result(reading, &queries[i].result, queries[i].foreign);
        if (queries[i].result && goes_by_function(reading->store, &queries[i]))
            look_unpack(&queries[i].result);
        foreign |= queries[i].foreign; /* a deferred constraint fails at COMMIT */
        if (ends(queries, i, count))
            read_result(reading, NULL, foreign);
    }
    read_result(reading, NULL, false);
}

/* Leave the connection ready for the next call, or closed. */
static void tidy(struct store *store)
{
    g_autoptr(PGresult) result = NULL;

    if (store->connection && (!PQexitPipelineMode(store->connection) ||
                              (PQtransactionStatus(store->connection) != PQTRANS_IDLE &&
                               !connection_run(store, "ROLLBACK", &result, NULL))))
        connection_close(store);
}

static bool prepare_all(struct store *store, const struct query *queries, size_t count,
                        GError **error)
{
    for (size_t i = 0; i < count; i++) {
        if (queries[i].frequent && !prepared_count_run(store, queries[i].sql, error))
            return false;
    }
    return prepared_count_run(store, sql_begin, error);
}

/* Warn once when waking the workers starts to fail. That is what the optional queries do. */
static void note_waking(struct store *store, const PGresult *failure)
{
    if (failure && !store->wake_failed)
        log_warn("wake_failed",
                 "cannot wake the workers, so they will find the work by polling: %s",
                 PQresultErrorField(failure, PG_DIAG_MESSAGE_PRIMARY));
    store->wake_failed = failure;
}

static bool explain(struct store *store, const PGresult *failure, bool foreign, GError **error)
{
    if (store->may_only_read && result_has_state(failure, "42501"))
        return connection_refuse_change(store, error);
    if (store->may_only_read && result_has_state(failure, "42883"))
        return error_set(error, INBOX_ERROR_SETUP,
                         "a role that may only read needs the tools of the release that last "
                         "upgraded the schema: %s",
                         PQresultErrorField(failure, PG_DIAG_MESSAGE_PRIMARY));
    return connection_explain(store, failure, foreign, error);
}

static bool run_once(struct store *store, struct query *queries, size_t count, bool *deadlocked,
                     GError **error)
{
    struct reading reading = {.store = store};
    g_autoptr(PGresult) failure = NULL;
    g_autoptr(GError) lost = NULL;

    if (!send_all(store, queries, count))
        return connection_fail(store, error);
    for (size_t i = 0; i < count; i++)
        store->repeats += queries[i].repeats;
    read_all(&reading, queries, count);
    store->repeats = 0;
    failure = reading.failure;
    lost = reading.lost;
    tidy(store);
    if (reading.committed) {
        note_waking(store, lost ? NULL : failure);
        return true;
    }
    *deadlocked = result_has_state(failure, "40P01");
    if (result_has_state(failure, ""))
        return explain(store, failure, reading.foreign, error);
    if (lost)
        return error_pass(error, &lost);
    return !failure || connection_explain(store, failure, false, error);
}

/*
 * Pass on an error. If the statement could not run, the schema may have changed while we were
 * connected, so check the schema again first.
 */
static bool fail(struct store *store, GError **cause, GError **error)
{
    if (!error_is(*cause, INBOX_ERROR_SETUP))
        return error_pass(error, cause);
    store->has_schema = false;
    if (!store_connect(store, error))
        return false;
    if (store->outlasts)
        (*cause)->code = INBOX_ERROR_UNAVAILABLE;
    return error_pass(error, cause);
}

bool query_run_all(struct store *store, struct query *queries, size_t count, GError **error)
{
    for (int tries = 1;; tries++) {
        g_autoptr(GError) cause = NULL;
        bool deadlocked = false;

        if (!store_connect(store, error))
            return false;
        if (prepare_all(store, queries, count, &cause) &&
            run_once(store, queries, count, &deadlocked, &cause))
            return true;
        if (!deadlocked || queries[0].one_try || tries == DEADLOCK_TRIES)
            return fail(store, &cause, error);
    }
}

bool query_run_integer(struct store *store, struct query *query, int64_t *value, GError **error)
{
    struct row row;

    if (!query_run(store, query, error))
        return false;
    row = query_row(query, 0);
    *value = row_integer(&row);
    return true;
}

bool query_run_integers(struct store *store, struct query *query, GArray *values, GError **error)
{
    if (!query_run(store, query, error))
        return false;
    for (int i = 0; i < query_rows(query); i++) {
        struct row row = query_row(query, i);
        int64_t value = row_integer(&row);

        g_array_append_val(values, value);
    }
    return true;
}

bool query_run_and_notify(struct store *store, struct query *query, const char *channel,
                          const char *inbox, GError **error)
{
    struct query queries[] = {
        *query,
        {.sql = "SELECT pg_notify($1, $2)", .apart = true, .optional = true},
    };
    bool done;

    query_add_text(&queries[1], channel);
    query_add_text(&queries[1], inbox);
    done = query_run_all(store, queries, G_N_ELEMENTS(queries), error);
    *query = queries[0];
    query_clear(&queries[1]);
    return done;
}
