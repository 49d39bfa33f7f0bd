#include "stat/watch.h"

#include "base/log.h"
#include "cli/cli.h"
#include "cli/table.h"
#include "os/signals.h"
#include "stat/report.h"

#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#define GRAPH_POINTS 30
#define CLEAR_SCREEN "\033[H\033[2J"

static const char *const rate_counters[] = {"accepted", "succeeded", "failed"};

/* An inbox's recent past. */
struct trend {
    int64_t at_ms; /* of the last refresh; 0 before the first */
    int64_t counts[G_N_ELEMENTS(rate_counters)];
    int64_t depths[GRAPH_POINTS]; /* oldest first */
    int points;
};

static int64_t unfinished(const struct status *status)
{
    int64_t depth = 0;

    for (int state = 0; state < LISTING_DONE; state++)
        depth += status->depths[state];
    return depth;
}

static void add_rates(struct table *table, struct trend *trend, const struct status *status)
{
    int64_t now_ms = clock_ms();

    for (size_t i = 0; i < G_N_ELEMENTS(rate_counters); i++) {
        int64_t count = status_counter(status, rate_counters[i]);
        double rate =
            (double)(count - trend->counts[i]) * 1000 / (double)MAX(now_ms - trend->at_ms, 1);
        g_autofree char *text = g_strdup_printf("%.*f", rate > 0 && rate < 10, rate);

        table_add_text(table, trend->at_ms ? text : NULL);
        trend->counts[i] = count;
    }
    trend->at_ms = now_ms;
}

/* The blocks from U+2581 rise in eighths. Only a depth of 0 gets the lowest. */
static void add_graph(struct table *table, struct trend *trend, int64_t depth)
{
    g_autoptr(GString) graph = g_string_new(NULL);
    int64_t most = 1;

    if (trend->points == GRAPH_POINTS)
        memmove(trend->depths, trend->depths + 1, --trend->points * sizeof depth);
    trend->depths[trend->points++] = depth;
    for (int i = 0; i < trend->points; i++)
        most = MAX(most, trend->depths[i]);
    for (int i = 0; i < trend->points; i++)
        g_string_append_unichar(graph, 0x2581 + (trend->depths[i] * 7 + most - 1) / most);
    table_add_count(table, depth);
    table_add_text(table, graph->str);
}

static void append_trends(GString *out, const struct report *report, GHashTable *trends)
{
    g_autoptr(table_t) table = table_new(
        (const char *[]){"INBOX", ">IN/S", ">DONE/S", ">FAILED/S", ">DEPTH", "TREND", NULL});

    for (guint i = 0; i < report->inboxes->len; i++) {
        const struct status *status = report_at(report, i);
        struct trend *trend = g_hash_table_lookup(trends, status->inbox);

        if (!trend) {
            trend = g_new0(struct trend, 1);
            g_hash_table_insert(trends, g_strdup(status->inbox), trend);
        }
        table_add_text(table, status->inbox);
        add_rates(table, trend, status);
        add_graph(table, trend, unfinished(status));
    }
    table_append(out, table, TABLE_WIDTH);
}

static void print_frame(const struct report *report, GHashTable *trends)
{
    bool terminal = isatty(STDOUT_FILENO);
    g_autoptr(GString) out = g_string_new(terminal ? CLEAR_SCREEN : "");

    append_trends(out, report, trends);
    g_string_append_c(out, '\n');
    report_append_tables(out, report);
    printf("%s%s", out->str, terminal ? "" : "\n");
}

bool watch_run(struct store *store, const char *inbox, int64_t interval_ms, bool json,
               GError **error)
{
    g_autoptr(GHashTable) trends = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_auto(report_t) report = {0};
    bool begun = false;

    signals_init();
    signal(SIGPIPE, SIG_DFL); /* a closed pipe ends the tool, as in every other report */
    do {
        g_autoptr(GError) cause = NULL;

        if (report_read(&report, store, inbox, json ? REPORT_SETTINGS : REPORT_CAUSES, &cause)) {
            begun = true;
            store_outlast(store);
            if (json)
                report_print_json(&report);
            else
                print_frame(&report, trends);
        } else if (error_is(cause, INBOX_ERROR_UNAVAILABLE)) {
            log_warn("database_unavailable", "%s", cause->message);
        } else if (begun && error_is(cause, INBOX_ERROR_NOT_FOUND)) {
            log_warn("unknown_inbox", "%s", cause->message);
        } else {
            return error_pass(error, &cause);
        }
    } while (cli_flush() && signals_sleep(interval_ms));
    return true;
}
