/* Statements and their results, private to lib/store. Results come in binary format. */
#pragma once

#include "base/span.h"
#include "message/message.h"
#include "store/store.h"

#include <libpq-fe.h>

#define QUERY_MAX_PARAMETERS 32

/* Declare it `g_auto(query_t) query = {.sql = ...};`, then add the parameters in order. */
typedef struct query {
    const char *sql; /* for a read-only command, a file of share/sql/looks: see look.h */
    bool apart;    /* in query_run_all(): commit what came before, and begin another transaction */
    bool optional; /* it is `apart` and last; if it fails, the earlier queries still succeed */
    bool indexed;  /* its transaction is planned on indexes, whatever the statistics say */
    bool foreign;  /* the user's SQL: unless the connection failed, an error is INBOX_ERROR_DATA */
    bool frequent; /* `sql` is a constant, and worth preparing once it has run twice */
    bool bulky;    /* a large result is expected, so its transaction gets an hour more to run */
    bool repeats;  /* it has the previous query's `sql` and `types`, and is not parsed again */
    bool one_try;  /* on the first query: do not try again after a deadlock */
    bool parse_only;
    bool describe; /* it has no SQL: its result describes the statement that was just parsed */
    Oid types[QUERY_MAX_PARAMETERS]; /* 0 leaves a parameter's type to the server */
    PGresult *result;

    /* Private. */
    int count;
    uint32_t owned; /* a bit for each value to free */
    const char *values[QUERY_MAX_PARAMETERS];
    int lengths[QUERY_MAX_PARAMETERS];
    int formats[QUERY_MAX_PARAMETERS];
} query_t;

void query_clear(struct query *query);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(query_t, query_clear)

/* Add a parameter of any type, in its text form. NULL is SQL NULL. `text` must outlive the run. */
void query_add_text(struct query *query, const char *text);

/* As query_add_text(), but the query frees `text`. */
void query_take_text(struct query *query, char *text);

void query_add_integer(struct query *query, int64_t value);
void query_add_bool(struct query *query, bool value);

/* A timestamptz from microseconds since 1970; 0 is NULL. */
void query_add_time(struct query *query, int64_t us);

/* A bytea, or NULL if it has no data. It must outlive the run. */
void query_add_bytes(struct query *query, struct span bytes);

/* An int8multirange of a GArray of int64_t, which it sorts. */
void query_add_seqs(struct query *query, GArray *seqs);

enum array_type {
    ARRAY_BYTEA = 17,
    ARRAY_BIGINT = 20,
    ARRAY_TEXT = 25,
};

/* An array parameter that is being built. Set `type`, and leave the rest zero. */
struct array {
    enum array_type type;
    int32_t length;
    GString *bytes;
};

void array_add_null(struct array *array);
void array_add_span(struct array *array, struct span value);
void array_add_text(struct array *array, const char *text); /* NULL is SQL NULL */
void array_add_integer(struct array *array, int64_t value);

/* The query takes ownership of the array. An empty array, or one of only NULLs, is sent as NULL. */
void query_add_array(struct query *query, struct array *array);

/*
 * Run the queries in one round trip and one transaction (but see `apart`), and set each `result`.
 * The transaction is READ COMMITTED, and its commit is durable. After a deadlock it is tried again.
 * The SQLSTATE decides the error: bad data and RAISE EXCEPTION are INBOX_ERROR_DATA, IB001 is
 * FENCED, IB002 NOT_FOUND and IB005 USAGE. The query that the server refused is left with no
 * `result`.
 */
bool query_run_all(struct store *store, struct query *queries, size_t count, GError **error);

static inline bool query_run(struct store *store, struct query *query, GError **error)
{
    return query_run_all(store, query, 1, error);
}

/* Run a query that gives one integer. */
bool query_run_integer(struct store *store, struct query *query, int64_t *value, GError **error);

/* Run a query that gives an integer in each row, and append them to a GArray of int64_t. */
bool query_run_integers(struct store *store, struct query *query, GArray *values, GError **error);

/* Run `query`, which keeps its result, and once that has committed, NOTIFY an inbox's workers. */
bool query_run_and_notify(struct store *store, struct query *query, const char *channel,
                          const char *inbox, GError **error);

/* A cursor in a result. Each row_*() call takes the next column; NULL reads as NULL, 0 or false. */
struct row {
    const PGresult *result;
    int number;
    int column;
};

static inline int query_rows(const struct query *query)
{
    return PQntuples(query->result);
}

static inline struct row query_row(const struct query *query, int number)
{
    return (struct row){query->result, number, 0};
}

struct span row_span(struct row *row); /* text, json or bytea; it ends in NUL */
const char *row_text(struct row *row); /* text, json or bytea */
int64_t row_integer(struct row *row);  /* smallint, integer or bigint, but not numeric */
bool row_bool(struct row *row);
int64_t row_time_us(struct row *row);

/* A bigint[] of `count` elements, 1 or more, with no NULL. */
void row_integers(struct row *row, int64_t *values, size_t count);

/*
 * Read the columns seq, accepted_at, visible_at, expires_at, supersede, priority, tenant, id, type,
 * version, key, content_type, correlation_id, causation_id, traceparent, tracestate, headers,
 * payload_kind and payload of inbox.message. The message's strings point into the result.
 */
void row_message(struct row *row, struct message *message);
