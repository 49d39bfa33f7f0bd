#include "store/status.h"

#include "base/units.h"
#include "embedded.h"
#include "store/query.h"

static const char *keep(struct report *report, const char *text)
{
    return text ? g_string_chunk_insert(report->arena, text) : NULL;
}

static json_t *row_json(struct row *row)
{
    const char *text = row_text(row);

    return text ? json_loads(text, 0, NULL) : NULL;
}

/* Read a time as an age. Returns -1 if the column is NULL. */
static int64_t row_age_ms(struct row *row, int64_t now_us)
{
    int64_t then_us = row_time_us(row);

    return then_us ? elapsed_ms(then_us, now_us) : -1;
}

static void read_workers(struct row *row, struct report *report, struct status *status)
{
    json_auto_t *workers = row_json(row);
    const json_t *fields;
    size_t i;

    json_array_foreach (workers, i, fields) {
        struct status_worker worker = {
            .host = keep(report, json_string_value(json_array_get(fields, 0))),
            .pid = json_integer_value(json_array_get(fields, 1)),
            .tenant = keep(report, json_string_value(json_array_get(fields, 2))),
            .in_flight = json_integer_value(json_array_get(fields, 3)),
            .seen_ms = MAX(json_integer_value(json_array_get(fields, 4)), 0),
        };

        g_array_append_val(status->workers, worker);
    }
}

static void read_depths(struct row *row, struct report *report, struct status *status)
{
    json_auto_t *restraints = NULL;
    int64_t now_us;

    for (int state = 0; state < LISTING_DONE; state++)
        status->depths[state] = row_integer(row);
    status->depths[LISTING_DONE] =
        status_counter(status, "succeeded") - status_counter(status, "done_removed");
    status->depths[LISTING_DEAD] = row_integer(row);
    now_us = row_time_us(row);
    status->oldest_ready_ms = elapsed_ms(row_time_us(row), now_us);
    status->next_retry_ms = elapsed_ms(now_us, row_time_us(row));
    status->unserved = row_integer(row);
    status->unserved_tenant = keep(report, row_text(row));
    status->stranded = row_integer(row);
    read_workers(row, report, status);
    status->oldest_unfinished_ms = elapsed_ms(row_time_us(row), now_us);
    status->source_seen_ms = row_age_ms(row, now_us);
    status->refused_ms = row_age_ms(row, now_us);
    status->held_keys = row_integer(row);
    status->snoozed = row_integer(row);
    status->oldest_free_ms = elapsed_ms(row_time_us(row), now_us);
    status->oldest_unpaused_ms = elapsed_ms(row_time_us(row), now_us);
    restraints = row_json(row);
    restraints_read(&status->restraints, restraints, report->arena);
    status->has_retention = row_bool(row);
    report->store_bytes = row_integer(row);
    report->most_messages = row_integer(row);
}

static void read_status(struct row row, struct report *report)
{
    struct status status = {
        .inbox = keep(report, row_text(&row)), .source_seen_ms = -1, .refused_ms = -1};

    status.state = run_state_parse(row_text(&row));
    status.counters = row_json(&row);
    status.workers = g_array_new(false, false, sizeof(struct status_worker));
    if (!report->counters_only)
        read_depths(&row, report, &status);
    g_array_append_val(report->inboxes, status);
}

static void read_holder(struct row row, struct report *report)
{
    int64_t since_us;

    report->holder = keep(report, row_text(&row));
    report->holder_transactions = row_integer(&row);
    since_us = row_time_us(&row);
    report->holder_ms = elapsed_ms(since_us, row_time_us(&row));
}

static bool look_closer(struct store *store, struct report *report, struct status *status,
                        GError **error)
{
    g_auto(query_t) query = {.sql = sql_causes};
    struct row row;

    if (!status->depths[LISTING_BLOCKED] && !status->depths[LISTING_RETRYING] && !status->snoozed)
        return true;
    query_add_text(&query, status->inbox);
    if (!query_run(store, &query, error))
        return false;
    row = query_row(&query, 0);
    status->next_error = keep(report, row_text(&row));
    status->snooze_error = keep(report, row_text(&row));
    status->blocked.key = keep(report, row_text(&row));
    if (status->blocked.key) {
        status->blocked.behind = row_integer(&row);
        status->blocked.head = keep(report, row_text(&row));
        status->blocked.state = listing_state_parse(row_text(&row));
    }
    return true;
}

static bool add_settings(struct store *store, const char *inbox, struct report *report,
                         GError **error)
{
    json_auto_t *all = store_settings(store, inbox, error);

    for (guint i = 0; all && i < report->inboxes->len; i++) {
        struct status *status = report_at(report, i);
        json_t *own = json_object_get(all, status->inbox);

        status->settings = own ? json_incref(own) : json_object(); /* the inbox was just dropped */
    }
    return all;
}

static void clear_status(void *data)
{
    struct status *status = data;

    json_decref(status->counters);
    json_decref(status->settings);
    g_array_unref(status->workers);
}

bool store_report(struct store *store, const char *inbox, enum report_detail detail,
                  struct report *report, GError **error)
{
    struct query queries[] = {
        {.sql = detail == REPORT_COUNTERS ? sql_counters : sql_status, .indexed = true},
        {.sql = sql_snapshot},
    };
    bool causes = detail >= REPORT_CAUSES;
    bool read;

    report_clear(report);
    report->inboxes = g_array_new(false, false, sizeof(struct status));
    g_array_set_clear_func(report->inboxes, clear_status);
    report->arena = g_string_chunk_new(1024);
    report->counters_only = detail == REPORT_COUNTERS;
    if (!store_connect(store, error))
        return false;
    if (!store_has_schema(store))
        return true;
    query_add_text(&queries[0], inbox);
    if (!report->counters_only)
        query_add_integer(&queries[0], RESTRAINTS_NAMED);
    read = query_run_all(store, queries, causes ? 2 : 1, error);
    for (int i = 0; read && i < query_rows(&queries[0]); i++)
        read_status(query_row(&queries[0], i), report);
    if (read && causes && query_rows(&queries[1]))
        read_holder(query_row(&queries[1], 0), report);
    query_clear(&queries[0]);
    query_clear(&queries[1]);
    for (guint i = 0; read && causes && i < report->inboxes->len; i++)
        read = look_closer(store, report, report_at(report, i), error);
    return read && (detail < REPORT_SETTINGS || add_settings(store, inbox, report, error));
}

bool store_count_unavailable(struct store *store, const char *inbox, int64_t count, GError **error)
{
    g_auto(query_t) query = {
        .sql =
            "SELECT inbox.count(name, jsonb_build_object('diagnostics_unavailable', $2::bigint)) "
            "FROM inbox.inboxes() WHERE (name = $1) IS NOT FALSE"};

    query_add_text(&query, inbox);
    query_add_integer(&query, count);
    return query_run(store, &query, error);
}

void report_clear(struct report *report)
{
    g_clear_pointer(&report->inboxes, g_array_unref);
    g_clear_pointer(&report->arena, g_string_chunk_free);
    *report = (struct report){0};
}
