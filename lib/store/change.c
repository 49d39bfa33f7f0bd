#include "store/change.h"

#include "store/batch.h"

/* A notification on the channel inbox_state makes each worker ask which of its handlers to stop. */
static const struct {
    const char *sql;
    const char *channel;
} changes[] = {
    [CHANGE_RETRY] = {"SELECT inbox.retry($1, $2, $3, $4, $5)", "inbox"},
    [CHANGE_REPLAY] = {"SELECT inbox.replay($1, $2, $3, $4, $5)", "inbox"},
    [CHANGE_PURGE] = {"SELECT inbox.purge($1, $2)", "inbox"},
    [CHANGE_CANCEL] = {"SELECT inbox.cancel($1, $2)", "inbox"},
    [CHANGE_STOP] = {"SELECT total, seq FROM inbox.cancel_running($1, $2) "
                     "LEFT JOIN inbox.members(marked) seq ON true",
                     "inbox_state"},
    [CHANGE_ERASE] = {"SELECT inbox.erase($1, $2)", "inbox_state"},
};

static void add_integers(struct query *query, const int64_t *values, size_t count)
{
    struct array array = {.type = ARRAY_BIGINT};

    for (size_t i = 0; i < count; i++)
        array_add_integer(&array, values[i]);
    query_add_array(query, &array);
}

static void add_schedule(struct query *query, const struct targets *targets)
{
    query_add_time(query, targets->start_us);
    add_integers(query, targets->delays_ms, targets->count);
}

/* Run `query`, notify the inbox's workers, and add the number that the query returns to `total`. */
static bool run_and_count(struct store *store, const char *channel, const char *inbox,
                          struct query *query, int64_t *total, GError **error)
{
    struct row row;

    if (!query_run_and_notify(store, query, channel, inbox, error))
        return false;
    row = query_row(query, 0);
    *total += row_integer(&row);
    return true;
}

bool store_change(struct store *store, enum change_kind kind, const struct targets *targets,
                  int64_t *changed, GError **error)
{
    g_auto(query_t) query = {.sql = changes[kind].sql};

    query_add_text(&query, targets->inbox);
    add_integers(&query, targets->seqs, targets->count);
    if (change_is_revival(kind)) {
        add_schedule(&query, targets);
        if (targets->priority)
            query_add_integer(&query, *targets->priority);
        else
            query_add_text(&query, NULL);
    }
    if (!run_and_count(store, changes[kind].channel, targets->inbox, &query, changed, error))
        return false;
    for (int i = 0; kind == CHANGE_STOP && i < query_rows(&query); i++) {
        int64_t seq = row_integer(&(struct row){query.result, i, 1});

        if (seq)
            g_array_append_val(targets->stopping, seq);
    }
    return true;
}

bool store_revise(struct store *store, const struct targets *targets, const struct arrival *repairs,
                  int64_t *changed, GError **error)
{
    g_auto(query_t) query = {0};

    query_add_text(&query, targets->inbox);
    add_integers(&query, targets->seqs, targets->count);
    add_schedule(&query, targets);
    batch_fill(&query, "SELECT inbox.revise($1, $BATCH, $2, $3, $4)", repairs, targets->count);
    return run_and_count(store, "inbox", targets->inbox, &query, changed, error);
}

bool store_readmit(struct store *store, const struct targets *targets, struct arrival *repairs,
                   GError **error)
{
    g_auto(query_t) query = {0};

    query_add_text(&query, targets->inbox);
    add_integers(&query, targets->seqs, targets->count);
    batch_fill(&query, "SELECT accepted_at, seqs FROM inbox.readmit($1, $BATCH, $2)", repairs,
               targets->count);
    if (!query_run_and_notify(store, &query, "inbox", targets->inbox, error))
        return false;
    batch_read_outcomes(&query, targets->inbox, repairs, targets->count);
    return true;
}

bool store_finish_erasing(struct store *store, const char *inbox, int64_t *left, GError **error)
{
    g_auto(query_t) query = {.sql = "SELECT inbox.finish_erasing($1)"};

    *left = 0;
    query_add_text(&query, inbox);
    return run_and_count(store, "inbox", inbox, &query, left, error);
}

bool store_count_stopping(struct store *store, const char *inbox, GArray *seqs, int64_t *count,
                          GError **error)
{
    g_auto(query_t) query = {.sql = "SELECT inbox.count_stopping($1, $2)"};

    query_add_text(&query, inbox);
    query_add_seqs(&query, seqs);
    return query_run_integer(store, &query, count, error);
}

bool store_count_finished(struct store *store, GArray *seqs, int64_t *count, GError **error)
{
    g_auto(query_t) query = {.sql = "SELECT inbox.size($1) - inbox.size(inbox.unfinished($1))"};

    query_add_seqs(&query, seqs);
    return query_run_integer(store, &query, count, error);
}
