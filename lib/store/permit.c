#include "store/permit.h"

#include "store/query.h"

struct start_report *start_report_new(void)
{
    struct start_report *report = g_new(struct start_report, 1);

    *report = (struct start_report){
        .open = g_array_new(false, false, sizeof(int64_t)),
        .unused_serials = g_array_new(false, false, sizeof(int64_t)),
        .unused_tenants = g_ptr_array_new_with_free_func(g_free),
    };
    return report;
}

void start_report_free(struct start_report *report)
{
    g_array_unref(report->open);
    g_array_unref(report->unused_serials);
    g_ptr_array_unref(report->unused_tenants);
    g_free(report);
}

static void add_serials(struct query *query, const GArray *serials)
{
    struct array array = {.type = ARRAY_BIGINT};

    for (guint i = 0; i < serials->len; i++)
        array_add_integer(&array, g_array_index(serials, int64_t, i));
    query_add_array(query, &array);
}

static void add_tenants(struct query *query, const GPtrArray *tenants)
{
    struct array array = {.type = ARRAY_TEXT};

    for (guint i = 0; i < tenants->len; i++)
        array_add_text(&array, tenants->pdata[i]);
    query_add_array(query, &array);
}

bool store_report_starts(struct store *store, const struct worker_identity *worker,
                         const struct start_report *report, GError **error)
{
    g_auto(query_t) query = {.sql = "SELECT inbox.report_starts($1, $2, $3, $4, $5)",
                             .frequent = true};

    query_add_text(&query, worker->id);
    query_add_integer(&query, report->through);
    add_serials(&query, report->open);
    add_serials(&query, report->unused_serials);
    add_tenants(&query, report->unused_tenants);
    return query_run(store, &query, error);
}

bool store_ask_permit(struct store *store, const struct worker_identity *worker, int64_t serial,
                      const GPtrArray *tenants, int64_t *wait_ms, GError **error)
{
    g_auto(query_t) query = {.sql = "SELECT coalesce(inbox.permit_rerun($1, $2, $3), -1)"};
    struct row row;

    query_add_text(&query, worker->id);
    query_add_integer(&query, serial);
    add_tenants(&query, tenants);
    if (!query_run(store, &query, error))
        return false;
    row = query_row(&query, 0);
    *wait_ms = row_integer(&row);
    return true;
}
