#include "store/find.h"

#include "embedded.h"
#include "store/connection.h"
#include "store/query.h"

/* How long the search for a period's seqs may take, if the store's deadline leaves room for it. */
#define PERIOD_MS 5000

bool store_extent(struct store *store, struct extent *extent, GError **error)
{
    g_auto(query_t) query = {.sql = sql_extent, .indexed = true};
    struct row row;

    *extent = (struct extent){.now_us = g_get_real_time()};
    if (!store_connect(store, error))
        return false;
    if (!store_has_schema(store))
        return true;
    if (!query_run(store, &query, error))
        return false;
    row = query_row(&query, 0);
    extent->first = row_integer(&row);
    extent->last = row_integer(&row);
    extent->now_us = row_time_us(&row);
    return true;
}

static void add_texts(struct query *query, const GPtrArray *texts)
{
    struct array array = {.type = ARRAY_TEXT};

    for (guint i = 0; texts && i < texts->len; i++)
        array_add_text(&array, texts->pdata[i]);
    query_add_array(query, &array);
}

static void add_states(struct query *query, unsigned states)
{
    struct array array = {.type = ARRAY_TEXT};

    for (int state = 0; state < LISTING_STATES; state++) {
        if (states & FILTER_STATE(state))
            array_add_text(&array, listing_state_names[state]);
    }
    query_add_array(query, &array);
}

/*
 * Add LIKE patterns for errors. An error that is copied from the summary of dead letters must
 * match, although the summary puts it on one line and may shorten it.
 */
static void add_patterns(struct query *query, const GPtrArray *texts)
{
    struct array array = {.type = ARRAY_TEXT};

    for (guint i = 0; texts && i < texts->len; i++) {
        g_autoptr(GString) pattern = g_string_new("%");

        for (const char *at = texts->pdata[i]; *at; at++) {
            if (strchr("%_\\", *at))
                g_string_append_c(pattern, '\\');
            if (!g_ascii_isspace(*at))
                g_string_append_c(pattern, *at == '*' ? '%' : *at);
            else if (!g_ascii_isspace(at[1]))
                g_string_append_c(pattern, ' ');
        }
        g_string_replace(pattern, "...", "%", 0);
        array_add_text(&array, g_string_append_c(pattern, '%')->str);
    }
    query_add_array(query, &array);
}

static void add_period(struct query *query, const struct search *search, bool applies)
{
    int64_t since_us = applies ? moment_us(&search->filter->since, search->now_us) : 0;
    int64_t until_us = applies ? moment_us(&search->filter->until, search->now_us) : 0;

    query_add_time(query, until_us ? MIN(since_us, until_us) : since_us);
    query_add_time(query, until_us);
}

static void add_filter(struct query *query, const struct search *search)
{
    const struct filter *filter = search->filter;
    const char *hint = filter_hint(filter);

    query_add_text(query, search->inbox);
    add_states(query, filter->states);
    add_texts(query, filter->reasons);
    add_texts(query, filter->ids);
    add_texts(query, filter->types);
    add_texts(query, filter->tenants);
    add_texts(query, filter->keys);
    add_texts(query, filter->correlation_ids);
    add_patterns(query, filter->errors);
    query_add_bytes(query, hint ? span_of(hint) : (struct span){0});
    add_period(query, search, !filter->of_death);
    add_period(query, search, filter->of_death);
}

static void read_listing(struct row *row, struct page *page)
{
    struct listing listing = {0};

    page->cut = row_integer(row);
    row_message(row, &listing.message);
    if (!listing.message.seq)
        return;
    listing.message.inbox = row_text(row);
    listing.message.attempt = (int32_t)row_integer(row);
    listing.state = listing_state_parse(row_text(row));
    listing.reason = row_text(row);
    listing.at_us = row_time_us(row);
    listing.errors = row_text(row);
    listing.original_kind = (enum payload_kind)row_integer(row);
    listing.original = row_span(row);
    listing.claimed_id = row_text(row);
    listing.holds_key = row_bool(row);
    listing.is_stripped = row_bool(row);
    listing.result = row_text(row);
    g_array_append_val(page->listings, listing);
}

static int compare_listings(const void *a, const void *b)
{
    int64_t difference =
        ((const struct listing *)a)->message.seq - ((const struct listing *)b)->message.seq;

    return (difference > 0) - (difference < 0);
}

bool store_find(struct store *store, const struct search *search, struct page *page, GError **error)
{
    g_auto(query_t) query = {.sql = sql_find, .indexed = true, .bulky = true};

    page_clear(page);
    page->listings = g_array_new(false, false, sizeof(struct listing));
    add_filter(&query, search);
    if (search->seqs)
        query_add_seqs(&query, search->seqs);
    else
        query_take_text(&query, g_strdup_printf("{[%" G_GINT64_FORMAT ",%" G_GINT64_FORMAT "]}",
                                                search->first, search->last));
    query_add_integer(&query, search->count);
    if (search->bytes)
        query_add_integer(&query, search->bytes);
    else
        query_add_text(&query, NULL);
    query_add_bool(&query, search->payloads);
    query_add_integer(&query, search->errors);
    if (!query_run(store, &query, error))
        return false;
    for (int i = 0; i < query_rows(&query); i++) {
        struct row row = query_row(&query, i);

        read_listing(&row, page);
    }
    g_array_sort(page->listings, compare_listings);
    page->heavy = search->payloads && (int64_t)PQresultMemorySize(query.result) >= search->bytes;
    page->result = g_steal_pointer(&query.result);
    return true;
}

bool store_narrow_to_period(struct store *store, struct search *search, GError **error)
{
    struct query queries[] = {
        {.sql = "SELECT set_config('statement_timeout', $1, true)"},
        {.sql = sql_accepted},
    };
    g_autoptr(GError) cause = NULL;

    query_add_integer(&queries[0],
                      store->deadline_ms ? MIN(store->deadline_ms / 4, PERIOD_MS) : PERIOD_MS);
    add_period(&queries[1], search, true);
    if (query_run_all(store, queries, G_N_ELEMENTS(queries), &cause)) {
        struct row row = query_row(&queries[1], 0);
        int64_t first = row_integer(&row);
        int64_t last = row_integer(&row);

        search->first = MAX(search->first, first);
        search->last = MIN(search->last, last);
    }
    query_clear(&queries[0]);
    query_clear(&queries[1]);
    return !cause || store_is_connected(store) || error_pass(error, &cause);
}

bool store_narrow_to_states(struct store *store, struct search *search, GError **error)
{
    g_auto(query_t) query = {.sql = sql_next_in_states};
    int64_t next;

    query_add_text(&query, search->inbox);
    add_states(&query, search->filter->states);
    query_add_integer(&query, search->first - 1);
    if (!query_run_integer(store, &query, &next, error))
        return false;
    search->first = next ? next : MAX(search->first, search->last + 1);
    return true;
}

bool store_rivalries(struct store *store, const struct page *page, GArray *rivalries,
                     GError **error)
{
    g_auto(query_t) query = {.sql = sql_conflict_pairs};
    struct array seqs = {.type = ARRAY_BIGINT};

    for (guint i = 0; i < page->listings->len; i++)
        array_add_integer(&seqs, page_at(page, i)->message.seq);
    query_add_array(&query, &seqs);
    if (!query_run(store, &query, error))
        return false;
    for (int i = 0; i < query_rows(&query); i++) {
        struct row row = query_row(&query, i);
        struct rivalry rivalry = {.seq = row_integer(&row)};

        rivalry.rival = row_integer(&row);
        g_array_append_val(rivalries, rivalry);
    }
    return true;
}

void page_clear(struct page *page)
{
    g_clear_pointer(&page->listings, g_array_unref);
    PQclear(g_steal_pointer(&page->result));
}
