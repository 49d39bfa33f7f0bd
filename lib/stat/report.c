#include "stat/report.h"

#include "base/text.h"
#include "base/units.h"
#include "cli/table.h"
#include "stat/causes.h"
#include "stat/counters.h"
#include "stat/size.h"

bool report_read(struct report *report, struct store *store, const char *inbox,
                 enum report_detail detail, GError **error)
{
    g_auto(GStrv) names = NULL;

    if (!store_report(store, inbox, detail, report, error))
        return false;
    if (!inbox || report->inboxes->len)
        return true;
    names = store_inboxes(store, inbox, error);
    return names && store_report(store, inbox, detail, report, error);
}

static json_t *seconds(int64_t ms)
{
    return ms % 1000 ? json_real((double)ms / 1000) : json_integer(ms / 1000);
}

static json_t *describe_workers(const struct status *status)
{
    json_t *workers = json_array();

    for (guint i = 0; i < status->workers->len; i++) {
        const struct status_worker *worker =
            &g_array_index(status->workers, struct status_worker, i);

        json_array_append_new(workers,
                              json_pack("{s:s, s:I, s:s?, s:I, s:o}", "host", worker->host, "pid",
                                        (json_int_t)worker->pid, "tenant", worker->tenant,
                                        "in_flight", (json_int_t)worker->in_flight,
                                        "last_seen_seconds", seconds(worker->seen_ms)));
    }
    return workers;
}

static json_t *describe_hold(enum held_scope scope, const struct held *held)
{
    g_autoptr(GString) until = g_string_new(NULL);
    json_t *hold = json_pack("{s:s}", "scope", held_scope_names[scope]);

    if (scope == HELD_TENANT)
        json_object_set_new(hold, "tenant", json_pack("s?", *held->tenant ? held->tenant : NULL));
    if (scope == HELD_WORKER)
        json_object_update_new(
            hold, json_pack("{s:s?, s:I}", "host", held->host, "pid", (json_int_t)held->pid));
    time_append(until, held->ends_us);
    json_object_update_new(hold, json_pack("{s:s, s:s?, s:s?}", "until", until->str, "error",
                                           held->error, "first", held->scout));
    return hold;
}

static json_t *describe_holds(const struct restraints *restraints)
{
    json_t *holds = json_array();

    for (int scope = 0; scope < HELD_SCOPES; scope++) {
        for (size_t i = 0; i < restraints->holds[scope].named; i++)
            json_array_append_new(holds, describe_hold(scope, &restraints->holds[scope].first[i]));
    }
    return holds;
}

static json_t *describe_counters(const struct status *status)
{
    json_t *counters = json_object();

    for (const struct counter *counter = all_counters; counter->name; counter++)
        json_object_set_new(counters, counter->name,
                            json_integer(status_counter(status, counter->name)));
    return counters;
}

static void add_cause(json_t *stuck, const char *name, const char *text)
{
    json_array_append_new(stuck, json_pack("{s:s, s:s}", "cause", name, "text", text));
}

static json_t *describe_causes(const struct report *report, const struct status *status)
{
    g_autoptr(GArray) causes = causes_find(status);
    g_autofree char *holder = causes_holder(report);
    json_t *stuck = json_array();

    for (guint i = 0; i < causes->len; i++) {
        const struct cause *cause = &g_array_index(causes, struct cause, i);

        add_cause(stuck, cause->name, cause->text);
    }
    if (holder)
        add_cause(stuck, "vacuum_held", holder);
    return stuck;
}

void report_append_json(GString *out, const struct report *report, const struct status *status)
{
    json_auto_t *line =
        json_pack("{s:s, s:s}", "inbox", status->inbox, "state", run_state_name(status->state));
    char *text;

    for (int state = 0; state < LISTING_REMOVED; state++)
        json_object_set_new(line, listing_state_names[state], json_integer(status->depths[state]));
    json_object_set_new(line, "oldest_ready_seconds", seconds(status->oldest_ready_ms));
    json_object_set_new(line, "oldest_unfinished_seconds", seconds(status->oldest_unfinished_ms));
    json_object_set_new(line, "held_keys", json_integer(status->held_keys));
    json_object_set_new(line, "ingester_last_seen_seconds",
                        status->source_seen_ms < 0 ? json_null() : seconds(status->source_seen_ms));
    json_object_set_new(line, "store_bytes",
                        report->store_bytes ? json_integer(report->store_bytes) : json_null());
    json_object_set(line, "settings", status->settings);
    json_object_set_new(line, "workers", describe_workers(status));
    json_object_set_new(line, "holds", describe_holds(&status->restraints));
    json_object_set_new(line, "counters", describe_counters(status));
    json_object_set_new(line, "stuck", describe_causes(report, status));
    text = json_dumps(line, JSON_COMPACT | JSON_REAL_PRECISION(15));
    g_string_append(out, text);
    free(text);
}

void report_print_json(const struct report *report)
{
    for (guint i = 0; i < report->inboxes->len; i++) {
        g_autoptr(GString) line = g_string_new(NULL);

        report_append_json(line, report, report_at(report, i));
        json_line_print(line);
    }
}

static void add_depths(struct table *table, const struct status *status)
{
    table_add_text(table, status->inbox);
    table_add_text(table, run_state_name(status->state));
    for (int state = 0; state < LISTING_REMOVED; state++)
        table_add_count(table, status->depths[state]);
    if (status->depths[LISTING_READY] || status->oldest_unfinished_ms)
        table_add_age(table, status->oldest_unfinished_ms);
    else
        table_add_text(table, NULL);
}

static void add_workers(struct table *table, const struct status *status)
{
    for (guint i = 0; i < status->workers->len; i++) {
        const struct status_worker *worker =
            &g_array_index(status->workers, struct status_worker, i);
        g_autofree char *pid = g_strdup_printf("%" G_GINT64_FORMAT, worker->pid);

        table_add_text(table, status->inbox);
        table_add_text(table, worker->host);
        table_add_text(table, pid);
        table_add_text(table, worker->tenant);
        table_add_count(table, worker->in_flight);
        table_add_age(table, worker->seen_ms);
    }
}

static void append_causes(GString *out, const struct status *status)
{
    g_autoptr(GArray) causes = causes_find(status);

    for (guint i = 0; i < causes->len; i++) {
        g_autofree char *note =
            g_strconcat(status->inbox, ": ", g_array_index(causes, struct cause, i).text, NULL);

        paragraph_append(out, note);
    }
}

static void append_section(GString *out, const GString *section)
{
    if (section->len)
        g_string_append_printf(out, "\n%s", section->str);
}

void report_append_tables(GString *out, const struct report *report)
{
    g_autoptr(table_t) depths =
        table_new((const char *[]){"INBOX", "STATE", ">READY", ">SCHED", ">BLOCKED", ">LEASED",
                                   ">RETRY", ">DONE", ">DEAD", ">OLDEST", NULL});
    g_autoptr(table_t) workers = table_new(
        (const char *[]){"WORKER OF", "HOST", ">PID", "TENANT", ">IN FLIGHT", ">LAST SEEN", NULL});
    g_autoptr(GString) worker_lines = g_string_new(NULL);
    g_autoptr(GString) notes = g_string_new(NULL);
    g_autofree char *holder = causes_holder(report);

    if (report->inboxes->len == 0)
        g_string_append(out, "No inbox has been used yet.\n");
    for (guint i = 0; i < report->inboxes->len; i++) {
        add_depths(depths, report_at(report, i));
        add_workers(workers, report_at(report, i));
        append_causes(notes, report_at(report, i));
    }
    if (holder)
        paragraph_append(notes, holder);
    size_append(notes, report);
    table_append(out, depths, TABLE_WIDTH);
    table_append(worker_lines, workers, TABLE_WIDTH);
    append_section(out, worker_lines);
    append_section(out, notes);
}
