#include "store/endings.h"

#include "base/log.h"
#include "embedded.h"
#include "store/connection.h"
#include "store/query.h"

bool store_find_ended(struct store *store, GArray *seqs, GArray *ended, GError **error)
{
    g_auto(query_t) query = {.sql = sql_ended};

    if (!store_connect(store, error))
        return false;
    if (!store_has_schema(store))
        return g_array_append_vals(ended, seqs->data, seqs->len);
    query_add_seqs(&query, seqs);
    return query_run_integers(store, &query, ended, error);
}

bool store_seq_before(struct store *store, int64_t us, int64_t *seq, GError **error)
{
    g_auto(query_t) query = {.sql = sql_seq_before};

    query_add_time(&query, us);
    return query_run_integer(store, &query, seq, error);
}

bool store_is_standby(const struct store *store)
{
    return g_strcmp0(PQparameterStatus(store->connection, "in_hot_standby"), "on") == 0;
}

bool store_watch_endings(struct store *store, GArray *seqs, bool *is_sure)
{
    struct query queries[] = {{.sql = "LISTEN inbox_ended"}, {.sql = sql_watch_endings}};
    g_autoptr(GError) cause = NULL;

    *is_sure = false;
    if (!store->direct || store_is_standby(store) || !store_has_schema(store))
        return false;
    query_add_seqs(&queries[1], seqs);
    store->listening = query_run_all(store, queries, G_N_ELEMENTS(queries), &cause);
    if (store->listening) {
        struct row row = query_row(&queries[1], 0);

        *is_sure = row_bool(&row);
    } else {
        log_info("watch_failed", "cannot ask to be woken: %s", cause->message);
        connection_close(store); /* the session may hold some of the advisory locks */
    }
    query_clear(&queries[0]);
    query_clear(&queries[1]);
    return store->listening;
}

void store_unwatch_endings(struct store *store)
{
    g_autoptr(PGresult) result = NULL;

    if (store->listening &&
        !connection_run(store, "UNLISTEN inbox_ended; SELECT pg_advisory_unlock_all()", &result,
                        NULL))
        connection_close(store);
    store->listening = false;
}

static bool read_bounds(const char *payload, int64_t *first, int64_t *last)
{
    g_auto(GStrv) words = g_strsplit(payload, " ", 2);

    return g_strv_length(words) == 2 &&
           g_ascii_string_to_signed(words[0], 10, 1, G_MAXINT64, first, NULL) &&
           g_ascii_string_to_signed(words[1], 10, 1, G_MAXINT64, last, NULL);
}

bool store_next_ending(struct store *store, int64_t *first, int64_t *last)
{
    PGnotify *notice = NULL;

    if (!store->listening)
        return false;
    if (!PQconsumeInput(store->connection))
        connection_close(store);
    else if (!(notice = PQnotifies(store->connection)))
        return false;
    if (!notice || !read_bounds(notice->extra, first, last)) {
        *first = 1;
        *last = G_MAXINT64;
    }
    PQfreemem(notice);
    return true;
}

int store_interrupt_fd(const struct store *store)
{
    return store->interrupt_fd;
}
