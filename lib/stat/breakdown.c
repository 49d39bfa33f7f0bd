#include "stat/breakdown.h"

#include "base/text.h"
#include "cli/table.h"
#include "store/control.h"

#include <stdio.h>

/* Wider than a terminal, since a name that is shortened to fit cannot be given to --tenant. */
#define WIDTH 200

struct printer {
    enum breakdown_by by;
    struct table *table;
    GString *line;
};

static void append_seconds(GString *line, const char *member, int64_t ms)
{
    g_string_append_printf(line, ",\"%s\":%.15g", member, (double)ms / 1000);
}

void breakdown_append_json(GString *line, const struct breakdown_row *row, enum breakdown_by by)
{
    text_append_json(g_string_append(line, "{\"inbox\":"), span_of(row->inbox));
    text_append_member(line, by == BREAKDOWN_BY_TYPE ? "type" : "tenant", row->name);
    for (int state = 0; state < LISTING_REMOVED; state++) {
        if (state != LISTING_DONE)
            g_string_append_printf(line, ",\"%s\":%" G_GINT64_FORMAT, listing_state_names[state],
                                   row->depths[state]);
    }
    append_seconds(line, "oldest_ready_seconds", row->oldest_ready_ms);
    append_seconds(line, "oldest_unfinished_seconds", row->oldest_unfinished_ms);
    if (by == BREAKDOWN_BY_TENANT)
        text_append_member(line, "cause", row->cause);
    g_string_append_c(line, '}');
}

static void print_json(const struct breakdown_row *row, void *data)
{
    const struct printer *printer = data;

    breakdown_append_json(g_string_truncate(printer->line, 0), row, printer->by);
    json_line_print(printer->line);
}

static void add_to_table(const struct breakdown_row *row, void *data)
{
    const struct printer *printer = data;
    struct table *table = printer->table;

    table_add_text(table, row->inbox);
    table_add_text(table, row->name);
    for (int state = 0; state < LISTING_REMOVED; state++) {
        if (state != LISTING_DONE)
            table_add_count(table, row->depths[state]);
    }
    if (row->depths[LISTING_READY] || row->oldest_unfinished_ms)
        table_add_age(table, row->oldest_unfinished_ms);
    else
        table_add_text(table, NULL);
    if (printer->by == BREAKDOWN_BY_TENANT)
        table_add_text(table, row->cause ? row->cause + strlen("tenant_") : NULL);
}

bool breakdown_print(struct store *store, const char *inbox, enum breakdown_by by, bool json,
                     GError **error)
{
    bool by_type = by == BREAKDOWN_BY_TYPE;
    g_autoptr(table_t) table = table_new(
        (const char *[]){"INBOX", by_type ? "TYPE" : "TENANT", ">READY", ">SCHED", ">BLOCKED",
                         ">LEASED", ">RETRY", ">DEAD", ">OLDEST", by_type ? NULL : "CAUSE", NULL});
    g_autoptr(GString) out = g_string_new(NULL);
    g_auto(GStrv) names = store_inboxes(store, inbox, error);

    if (!names || !store_breakdown(store, inbox, by, json ? print_json : add_to_table,
                                   &(struct printer){by, table, out}, error))
        return false;
    if (json)
        return true;
    table_append(out, table, WIDTH);
    fputs(out->len ? out->str : "No message is unfinished or dead.\n", stdout);
    return true;
}
