#include "store/accept.h"

#include "store/batch.h"
#include "store/connection.h"

/*
 * The smallest batch that tries the quicker insert, which assumes that every id is new. A stored id
 * wastes that attempt, and a smaller batch gains too little to risk it.
 */
#define EXPECT_NEW_COUNT 50

bool store_accept(struct store *store, const char *inbox, struct arrival *arrivals, size_t count,
                  GError **error)
{
    struct query queries[2] = {0};
    bool stored;

    if (count == 0)
        return true;
    batch_query(&queries[0], inbox, arrivals, count,
                count >= EXPECT_NEW_COUNT && !store->met_duplicates);
    batch_wake_query(&queries[1], inbox);
    stored = query_run_all(store, queries, G_N_ELEMENTS(queries), error);
    if (stored)
        store->met_duplicates = batch_read_outcomes(&queries[0], inbox, arrivals, count);
    query_clear(&queries[0]);
    query_clear(&queries[1]);
    return stored;
}

/* Run a statement that carries no input. A data error then means that nothing can be stored. */
static bool run_without_input(struct store *store, struct query *query, GError **error)
{
    g_autoptr(GError) cause = NULL;

    if (query_run(store, query, &cause))
        return true;
    if (error_is(cause, INBOX_ERROR_DATA))
        return error_set(error, INBOX_ERROR_UNAVAILABLE, "no message can be stored: %s",
                         cause->message);
    return error_pass(error, &cause);
}

bool store_probe(struct store *store, const char *inbox, bool expected, char **consumer,
                 GError **error)
{
    g_auto(query_t) query = {.sql = "SELECT inbox.probe($1, $2)"};
    struct row row;

    query_add_text(&query, inbox);
    query_add_bool(&query, expected);
    if (!run_without_input(store, &query, error))
        return false;
    row = query_row(&query, 0);
    if (consumer)
        *consumer = g_strdup(row_text(&row));
    return true;
}

bool store_check_in(struct store *store, const char *inbox, GError **error)
{
    g_auto(query_t) query = {.sql = "SELECT inbox.check_in($1)"};

    query_add_text(&query, inbox);
    return run_without_input(store, &query, error);
}
