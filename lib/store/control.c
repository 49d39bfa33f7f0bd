#include "store/control.h"

#include "embedded.h"
#include "store/query.h"

#define PRUNE_STEP 2000

static const char *const state_names[] = {"running", "paused", "draining"};

const char *run_state_name(enum run_state state)
{
    return state_names[state];
}

enum run_state run_state_parse(const char *name)
{
    if (g_strcmp0(name, state_names[RUN_PAUSED]) == 0)
        return RUN_PAUSED;
    return g_strcmp0(name, state_names[RUN_DRAINING]) == 0 ? RUN_DRAINING : RUN_RUNNING;
}

static char **read_names(const struct query *query)
{
    char **names = g_new0(char *, query_rows(query) + 1);

    for (int i = 0; i < query_rows(query); i++) {
        struct row row = query_row(query, i);

        names[i] = g_strdup(row_text(&row));
    }
    return names;
}

char **store_inboxes(struct store *store, const char *name, GError **error)
{
    g_auto(query_t) query = {.sql = sql_inboxes};
    g_auto(GStrv) names = NULL;
    g_autofree char *list = NULL;

    if (!store_connect(store, error) ||
        (store_has_schema(store) && !query_run(store, &query, error)))
        return NULL;
    names = read_names(&query);
    if (!name)
        return g_steal_pointer(&names);
    if (g_strv_contains((const char *const *)names, name))
        return g_strdupv((char *[]){(char *)name, NULL});
    list = g_strjoinv(", ", names);
    error_set(error, INBOX_ERROR_NOT_FOUND, "there is no inbox '%s'; %s%s", name,
              *names ? "the inboxes are: " : "this database has none yet", list);
    return NULL;
}

bool store_set_state(struct store *store, const char *inbox, enum run_state state, GError **error)
{
    g_auto(query_t) query = {.sql = "SELECT inbox.set_state($1, $2)"};

    query_add_text(&query, inbox);
    query_add_text(&query, run_state_name(state));
    return query_run_and_notify(store, &query, "inbox_state", inbox, error);
}

bool store_progress(struct store *store, const char *inbox, struct progress *progress,
                    GError **error)
{
    g_auto(query_t) query = {.sql = "SELECT o_state, leased, due, workers FROM inbox.progress($1)"};
    struct row row;

    query_add_text(&query, inbox);
    if (!query_run(store, &query, error))
        return false;
    row = query_row(&query, 0);
    progress->state = run_state_parse(row_text(&row));
    progress->leased = row_integer(&row);
    progress->due = row_integer(&row);
    progress->workers = row_integer(&row);
    return true;
}

bool store_prune(struct store *store, const char *inbox, enum prune_depth depth, int64_t before_us,
                 int64_t *count, GError **error)
{
    g_auto(query_t) query = {.sql = "SELECT inbox.prune($1, $2, $3, $4)"};

    query_add_text(&query, inbox);
    query_add_time(&query, before_us);
    query_add_bool(&query, depth == PRUNE_IDS);
    query_add_integer(&query, PRUNE_STEP);
    return query_run_integer(store, &query, count, error);
}

bool store_apply_retention(struct store *store, const char *inbox, int64_t count, bool *has_more,
                           GError **error)
{
    /*
     * If a crash undoes this step it is simply repeated, so its commit need not wait for the disk.
     */
    g_auto(query_t) query = {.sql = "SELECT inbox.apply_retention($1, $2), "
                                    "set_config('synchronous_commit', 'off', true)",
                             .frequent = true};
    struct row row;

    query_add_text(&query, inbox);
    query_add_integer(&query, count);
    if (!query_run(store, &query, error))
        return false;
    row = query_row(&query, 0);
    *has_more = row_bool(&row);
    return true;
}

bool store_drop_empty(struct store *store, const char *inbox, enum drop_step *step, GError **error)
{
    g_auto(query_t) query = {.sql = "SELECT inbox.drop_empty($1)"};
    struct row row;

    query_add_text(&query, inbox);
    if (!query_run_and_notify(store, &query, "inbox_state", inbox, error))
        return false;
    row = query_row(&query, 0);
    *step = (enum drop_step)row_integer(&row);
    return true;
}

bool store_prunable(struct store *store, const char *inbox, int64_t ids_before_us,
                    int64_t payloads_before_us, int64_t *ids, int64_t *payloads, GError **error)
{
    g_auto(query_t) query = {.sql = sql_prunable};
    struct row row;

    query_add_text(&query, inbox);
    query_add_time(&query, ids_before_us);
    query_add_time(&query, payloads_before_us);
    if (!query_run(store, &query, error))
        return false;
    row = query_row(&query, 0);
    *ids = row_integer(&row);
    *payloads = row_integer(&row);
    return true;
}

bool store_change_settings(struct store *store, const char *inbox, const char *tenant,
                           const char *columns, GError **error)
{
    g_auto(query_t) query = {.sql = "SELECT inbox.change_settings($1, $2, $3)"};

    query_add_text(&query, inbox);
    query_add_text(&query, tenant);
    query_add_text(&query, columns);
    return query_run_and_notify(store, &query, "inbox_state", inbox, error);
}

json_t *store_settings(struct store *store, const char *inbox, GError **error)
{
    g_auto(query_t) query = {.sql = sql_settings, .indexed = true, .bulky = true};
    struct row row;

    query_add_text(&query, inbox);
    if (!query_run(store, &query, error))
        return NULL;
    row = query_row(&query, 0);
    return json_loads(row_text(&row), 0, NULL);
}

char **store_paused_tenants(struct store *store, const char *inbox, GError **error)
{
    g_auto(query_t) query = {.sql = "SELECT tenant FROM inbox.tenant_limit "
                                    "WHERE inbox = $1 AND concurrency = 0 ORDER BY tenant"};

    query_add_text(&query, inbox);
    return query_run(store, &query, error) ? read_names(&query) : NULL;
}
