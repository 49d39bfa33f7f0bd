#include "store/breakdown.h"

#include "base/units.h"
#include "embedded.h"
#include "store/query.h"

static struct breakdown_row read_row(struct row row)
{
    struct breakdown_row read = {.inbox = row_text(&row)};
    int64_t ready_since_us;
    int64_t since_us;
    int64_t now_us;

    read.name = row_text(&row);
    for (int state = 0; state < LISTING_DONE; state++)
        read.depths[state] = row_integer(&row);
    read.depths[LISTING_DEAD] = row_integer(&row);
    ready_since_us = row_time_us(&row);
    since_us = row_time_us(&row);
    now_us = row_time_us(&row);
    read.oldest_ready_ms = elapsed_ms(ready_since_us, now_us);
    read.oldest_unfinished_ms = elapsed_ms(since_us, now_us);
    read.cause = row_text(&row);
    return read;
}

bool store_breakdown(struct store *store, const char *inbox, enum breakdown_by by,
                     breakdown_visitor *visit, void *data, GError **error)
{
    g_auto(query_t) query = {.sql = sql_breakdown, .bulky = true};

    if (!store_connect(store, error))
        return false;
    if (!store_has_schema(store))
        return true;
    query_add_text(&query, inbox);
    query_add_bool(&query, by == BREAKDOWN_BY_TYPE);
    if (!query_run(store, &query, error))
        return false;
    for (int i = 0; i < query_rows(&query); i++) {
        struct breakdown_row row = read_row(query_row(&query, i));

        visit(&row, data);
    }
    return true;
}
