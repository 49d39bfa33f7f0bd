#include "store/change.h"

#include "store/batch.h"

static const char *const statements[] = {
    [CHANGE_RETRY] = "SELECT inbox.retry($1, $2, $3, $4, $5)",
    [CHANGE_PURGE] = "SELECT inbox.purge($1, $2)",
    [CHANGE_CANCEL] = "SELECT inbox.cancel($1, $2)",
    [CHANGE_ERASE] = "SELECT inbox.erase($1, $2)",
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

/* Run `query`, wake the inbox's workers, and add its one number to `total`. */
static bool run_and_count(struct store *store, const char *inbox, struct query *query,
                          int64_t *total, GError **error)
{
    struct row row;

    if (!query_run_and_notify(store, query, "inbox", inbox, error))
        return false;
    row = query_row(query, 0);
    *total += row_integer(&row);
    return true;
}

bool store_change(struct store *store, enum change_kind kind, const struct targets *targets,
                  int64_t *changed, GError **error)
{
    g_auto(query_t) query = {.sql = statements[kind]};

    query_add_text(&query, targets->inbox);
    add_integers(&query, targets->seqs, targets->count);
    if (kind == CHANGE_RETRY) {
        add_schedule(&query, targets);
        if (targets->priority)
            query_add_integer(&query, *targets->priority);
        else
            query_add_text(&query, NULL);
    }
    return run_and_count(store, targets->inbox, &query, changed, error);
}

bool store_revise(struct store *store, const struct targets *targets, const struct arrival *repairs,
                  int64_t *changed, GError **error)
{
    g_auto(query_t) query = {0};

    query_add_text(&query, targets->inbox);
    add_integers(&query, targets->seqs, targets->count);
    add_schedule(&query, targets);
    batch_fill(&query, "SELECT inbox.revise($1, $BATCH, $2, $3, $4)", repairs, targets->count);
    return run_and_count(store, targets->inbox, &query, changed, error);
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
    return run_and_count(store, inbox, &query, left, error);
}
