#include "store/waking.h"

#include "embedded.h"
#include "store/query.h"

static void add_seqs(struct query *query, const GArray *seqs)
{
    struct array array = {.type = ARRAY_BIGINT};

    for (guint i = 0; i < seqs->len; i++)
        array_add_integer(&array, g_array_index(seqs, int64_t, i));
    query_add_array(query, &array);
}

bool store_find_wakeable(struct store *store, const GArray *seqs, bool scheduled, GArray *found,
                         GError **error)
{
    g_auto(query_t) query = {.sql = sql_wakeable};

    add_seqs(&query, seqs);
    query_add_bool(&query, scheduled);
    return query_run_integers(store, &query, found, error);
}

bool store_make_due(struct store *store, const char *inbox, const GArray *seqs, bool scheduled,
                    int64_t *woken, GError **error)
{
    g_auto(query_t) query = {.sql = "SELECT inbox.make_due($1, $2, $3)"};
    struct row row;

    query_add_text(&query, inbox);
    add_seqs(&query, seqs);
    query_add_bool(&query, scheduled);
    if (!query_run_and_notify(store, &query, "inbox", inbox, error))
        return false;
    row = query_row(&query, 0);
    *woken += row_integer(&row);
    return true;
}

static bool read_scopes(struct store *store, struct query *query, GHashTable *scopes,
                        GError **error)
{
    if (!query_run(store, query, error))
        return false;
    for (int i = 0; i < query_rows(query); i++) {
        struct row row = query_row(query, i);

        g_hash_table_add(scopes, g_strdup(row_text(&row)));
    }
    return true;
}

bool store_find_holds_of(struct store *store, const char *inbox, const GPtrArray *tenants,
                         GHashTable *scopes, GError **error)
{
    g_auto(query_t) query = {.sql = sql_holds_of};
    struct array array = {.type = ARRAY_TEXT};

    for (guint i = 0; tenants && i < tenants->len; i++)
        array_add_text(&array, tenants->pdata[i]);
    query_add_text(&query, inbox);
    query_add_array(&query, &array);
    return read_scopes(store, &query, scopes, error);
}

bool store_find_holds_on(struct store *store, const char *inbox, const GArray *seqs,
                         GHashTable *scopes, GError **error)
{
    g_auto(query_t) query = {.sql = sql_holds_on};

    query_add_text(&query, inbox);
    add_seqs(&query, seqs);
    return read_scopes(store, &query, scopes, error);
}

bool store_end_holds(struct store *store, const char *inbox, GHashTable *scopes, GError **error)
{
    g_auto(query_t) query = {.sql = "SELECT inbox.end_holds($1, $2)"};
    g_autofree const char **names = (const char **)g_hash_table_get_keys_as_array(scopes, NULL);
    struct array array = {.type = ARRAY_TEXT};

    for (const char **name = names; *name; name++)
        array_add_text(&array, *name);
    query_add_text(&query, inbox);
    query_add_array(&query, &array);
    return query_run_and_notify(store, &query, "inbox_state", inbox, error);
}
