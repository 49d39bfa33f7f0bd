#include "dlq/summary.h"

#include "cli/table.h"
#include "dlq/groups.h"

#include <stdio.h>

#define ERROR_WIDTH 160
#define SUMMARY_WIDTH 320

static void add_row(struct table *table, const struct letter_group *group, int64_t now_us)
{
    g_autofree char *gist = gist_format(group->error->str, ERROR_WIDTH);

    table_add_count(table, group->count);
    table_add_text(table, group->inbox);
    table_add_text(table, group->reason);
    table_add_text(table, group->type);
    table_add_age(table, (now_us - group->latest_us) / 1000);
    table_add_text(table, *gist ? gist : NULL);
}

static void print_table(const GPtrArray *groups, int64_t others, int64_t now_us)
{
    g_autoptr(table_t) table =
        table_new((const char *[]){">COUNT", "INBOX", "REASON", "TYPE", ">LATEST", "ERROR", NULL});
    g_autoptr(GString) out = g_string_new(NULL);

    for (guint i = 0; i < groups->len; i++)
        add_row(table, groups->pdata[i], now_us);
    table_append(out, table, SUMMARY_WIDTH);
    if (others)
        g_string_append_printf(out, "and %" G_GINT64_FORMAT " in other groups\n", others);
    fputs(out->str, stdout);
}

static void print_json(const GPtrArray *groups, int64_t others)
{
    g_autoptr(GString) line = g_string_new(NULL);

    for (guint i = 0; i < groups->len; i++) {
        group_append_json(g_string_truncate(line, 0), groups->pdata[i]);
        json_line_print(line);
    }
    if (others)
        log_warn("groups_left_out", "%" G_GINT64_FORMAT " more dead letters are in other groups",
                 others);
}

bool summary_print(struct selection *selection, bool json, GError **error)
{
    g_auto(walk_t) walk = {0};
    g_autoptr(GPtrArray) groups = NULL;
    int64_t others;

    if (!selection_walk(selection, &walk, error) || !(groups = groups_read(&walk, &others, error)))
        return false;
    log_clear_progress();
    if (json)
        print_json(groups, others);
    else
        print_table(groups, others, walk.extent.now_us);
    if (!walk.count)
        log_info("nothing_found", "no dead letters");
    return true;
}
