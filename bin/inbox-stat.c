#include "select/command.h"
#include "stat/breakdown.h"
#include "stat/check.h"
#include "stat/metrics.h"
#include "stat/report.h"
#include "stat/watch.h"

#include <stdio.h>
#include <sysexits.h>

#define FIELD(name) offsetof(struct settings, name)

struct settings {
    bool json;
    enum breakdown_by by;
    bool watch;
    int64_t interval_ms;
    bool prometheus;
    bool check;
    struct limits limits;
    bool messages;
    bool table;
};

static const struct cli_option options[] = {
    {"json", 0, CLI_FLAG, FIELD(json), NULL, "Print one JSON object per line instead of a table"},
    {"by", 0, CLI_CHOICE, FIELD(by), "tenant|type",
     "Count unfinished messages and dead letters by tenant or by type"},
    {"watch", 'w', CLI_FLAG, FIELD(watch), NULL,
     "Refresh the report until interrupted, with rates and a graph"},
    {"interval", 0, CLI_DURATION, FIELD(interval_ms), "D",
     "With --watch, wait this long between refreshes (default: 2s)"},
    {"prometheus", 0, CLI_FLAG, FIELD(prometheus), NULL, "Print metrics for Prometheus"},
    {"check", 0, CLI_FLAG, FIELD(check), NULL,
     "Exit 1 if the schema is missing, or an inbox exceeds --max-age or --max-dead"},
    {"max-age", 0, CLI_DURATION, FIELD(limits.max_age_ms), "D",
     "With --check, fail if an unfinished message has been due for longer than this"},
    {"max-dead", 0, CLI_COUNT, FIELD(limits.max_dead), "N",
     "With --check, fail if an inbox has more than N dead letters"},
    {"messages", 'm', CLI_FLAG, FIELD(messages), NULL,
     "Print the messages that the filters select, in any state"},
    {"table", 0, CLI_FLAG, FIELD(table), NULL, "With --messages, print a table instead of JSON"},
    {0},
};

static const struct cli_tool tool = {
    .name = "inbox-stat",
    .summary = "show queue depths, workers and why work is stuck, or find a message",
    .usage = "inbox-stat [--watch] [--json]\n"
             "inbox-stat --by tenant|type [--json]\n"
             "inbox-stat --messages [--table] [FILTER...] [-]\n"
             "inbox-stat --check [--max-age D] [--max-dead N]\n"
             "inbox-stat --prometheus\n",
    .examples = "inbox-stat                                 # why is the inbox backing up?\n"
                "inbox-stat --by tenant                     # whose backlog is it?\n"
                "inbox-stat --messages --where .order=17    # what became of this order?\n"
                "inbox-stat --messages --table --contains ada@example.org\n"
                "inbox-stat --check --max-age 5m --max-dead 0\n",
    .uses_store = true,
};

static bool check_usage(const struct cli *cli, const struct settings *settings, GError **error)
{
    if (settings->messages && settings->table)
        return command_allows(cli, "--messages --table", "messages FILTER table", error);
    if (settings->messages)
        return command_allows(cli, "--messages", "messages FILTER json", error);
    if (settings->check)
        return command_allows(cli, "--check", "check max-age max-dead", error);
    if (settings->prometheus)
        return command_allows(cli, "--prometheus", "prometheus", error);
    if (cli_given(cli, "by"))
        return command_allows(cli, "--by", "by json", error);
    if (settings->watch && settings->interval_ms < 10)
        return error_set(error, INBOX_ERROR_USAGE, "--interval must be 10ms or more");
    if (settings->watch)
        return command_allows(cli, "--watch", "watch interval json", error);
    return command_allows(cli, "the plain report; add --messages, --check or --watch", "json",
                          error);
}

static bool show(const struct cli *cli, const struct settings *settings, bool *passed,
                 GError **error)
{
    g_autoptr(store_t) store = store_new_reader(cli->db);
    g_autoptr(GString) out = g_string_new(NULL);
    g_auto(report_t) report = {0};
    enum report_detail detail = settings->json ? REPORT_SETTINGS : REPORT_CAUSES;

    if (settings->watch)
        return watch_run(store, cli->inbox, settings->interval_ms, settings->json, error);
    if (cli_given(cli, "by"))
        return breakdown_print(store, cli->inbox, settings->by, settings->json, error);
    if (settings->check)
        return check_run(store, cli->inbox, &settings->limits, passed, error);
    if (settings->prometheus ? !metrics_append(out, store, cli->inbox, 0, error)
                             : !report_read(&report, store, cli->inbox, detail, error))
        return false;
    if (settings->json)
        report_print_json(&report);
    else if (!settings->prometheus)
        report_append_tables(out, &report);
    fputs(out->str, stdout);
    return true;
}

static bool find(const struct cli *cli, struct selection *selection, bool as_table, GError **error)
{
    return selection_open(selection, cli, FILTER_ANY_STATE, error) &&
           selection_list(selection, as_table, error);
}

int main(int argc G_GNUC_UNUSED, char **argv)
{
    g_auto(cli_t) cli = {0};
    g_auto(selection_t) selection = {0};
    g_autoptr(GError) error = NULL;
    struct settings settings = {.interval_ms = 2000, .limits = {-1, -1}};
    const struct cli_group groups[] = {
        {options, &settings}, {filter_options, &selection.filter}, {0}};
    bool passed = true;
    int status;

    if (!cli_parse(&cli, &tool, groups, argv, &status))
        return status;
    if (!check_usage(&cli, &settings, &error) ||
        !(settings.messages ? find(&cli, &selection, settings.table, &error)
                            : show(&cli, &settings, &passed, &error)))
        return cli_finish(cli_fail(&cli, error));
    return cli_finish(passed ? EX_OK : 1);
}
