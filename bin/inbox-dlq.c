#include "dlq/compare.h"
#include "dlq/replace.h"
#include "dlq/show.h"
#include "dlq/summary.h"

#include <sysexits.h>

#define FIELD(name) offsetof(struct settings, name)

enum command {
    SUMMARY = -1,
    LIST,
    SHOW,
    RETRY,
    PURGE,
};

struct settings {
    bool json;
    bool table;
    bool replace;
    bool exact_numbers;
    int64_t spread_ms;
    int64_t priority;
};

static const struct cli_command commands[] = {
    [LIST] = {"list", "Print dead letters as envelopes, with their errors"},
    [SHOW] = {"show", "Show one message and its history, in any state"},
    [RETRY] = {"retry", "Run dead letters again, with their count of failures reset"},
    [PURGE] = {"purge", "Discard dead letters and keep their ids reserved (cannot be undone)"},
    {0},
};

static const struct cli_option options[] = {
    {"json", 0, CLI_FLAG, FIELD(json), NULL,
     "Print the summary as JSON, with the id of each group"},
    {"table", 0, CLI_FLAG, FIELD(table), NULL, "With list: print a table instead of envelopes"},
    {"replace", 0, CLI_FLAG, FIELD(replace), NULL,
     "With retry: replace each dead letter with its edited envelope on stdin"},
    {"exact-numbers", 0, CLI_FLAG, FIELD(exact_numbers), NULL,
     "With --replace: store numbers as they are on stdin, even if they look rounded"},
    {"spread", 0, CLI_DURATION, FIELD(spread_ms), "D",
     "With retry: make the messages due evenly over this period"},
    {"priority", 0, CLI_INTEGER, FIELD(priority), "N",
     "With retry: give the messages this priority"},
    {0},
};

static const struct cli_tool tool = {
    .name = "inbox-dlq",
    .summary = "inspect, repair, retry and purge dead letters",
    .usage = "inbox-dlq [--json] [FILTER...]     # grouped by reason, type and error\n"
             "inbox-dlq list [--table] [FILTER...]\n"
             "inbox-dlq show ID\n"
             "inbox-dlq retry|purge FILTER...    # or --all, or - for envelopes on stdin\n",
    .examples = "inbox-dlq --since 1h                 # what failed, and why?\n"
                "inbox-dlq retry -i orders --all      # run them all again\n"
                "inbox-dlq --json | jq -r '[.group, .count, .error] | @tsv'\n"
                "inbox-dlq retry -i orders --group 782f80bf88074dc9 --spread 30m\n"
                "inbox-dlq list --id evt_7 --reason rejected |\n"
                "    jq -c '.payload.currency = \"EUR\"' | inbox-dlq retry --replace -\n",
    .commands = commands,
    .uses_store = true,
};

static bool show(const struct cli *cli, struct selection *selection, GError **error)
{
    char **words = cli->program && !*cli->operands ? cli->program : cli->operands;
    g_autoptr(GPtrArray) ids = g_ptr_array_new();
    bool shown;

    if (!command_allows(cli, "show", "FILTER ID", error))
        return false;
    if (!words[0] || words[1] || selection->filter.ids)
        return error_set(error, INBOX_ERROR_USAGE,
                         "show takes one id, as in: inbox-dlq show evt_7");
    g_ptr_array_add(ids, words[0]);
    selection->filter.ids = ids;
    shown = selection_open(selection, cli, FILTER_ANY_STATE, error);
    selection->from_stdin = false;
    shown = shown && show_print(selection, words[0], error);
    selection->filter.ids = NULL;
    return shown;
}

static bool retry(const struct cli *cli, const struct settings *settings,
                  struct selection *selection, GError **error)
{
    struct change change = {
        .kind = CHANGE_RETRY,
        .spread_ms = settings->spread_ms,
        .priority = cli_given(cli, "priority") ? &settings->priority : NULL,
    };

    if (settings->replace && !*cli->operands)
        return error_set(error, INBOX_ERROR_USAGE,
                         "--replace needs -, with the edited envelopes on stdin");
    if (settings->exact_numbers && !settings->replace)
        return error_set(error, INBOX_ERROR_USAGE, "--exact-numbers needs --replace");
    if (!command_allows(cli, "retry",
                        "FILTER all all-inboxes dry-run replace exact-numbers spread priority",
                        error) ||
        !selection_open_change(selection, cli, CHANGE_RETRY, error))
        return false;
    if (settings->replace)
        return replace_run(selection, &change, settings->exact_numbers, error);
    return (!selection->from_stdin || compare_read(selection, error)) &&
           selection_change(selection, &change, error);
}

static bool run(const struct cli *cli, const struct settings *settings, struct selection *selection,
                GError **error)
{
    const unsigned dead = FILTER_STATE(LISTING_DEAD);

    switch ((enum command)cli->command) {
    case SUMMARY:
        return command_allows(cli, "the summary", "FILTER json", error) &&
               selection_open(selection, cli, dead, error) &&
               summary_print(selection, settings->json, error);
    case LIST:
        return command_allows(cli, "list", "FILTER table", error) &&
               selection_open(selection, cli, dead, error) &&
               selection_list(selection, settings->table, error);
    case SHOW:
        return show(cli, selection, error);
    case RETRY:
        return retry(cli, settings, selection, error);
    case PURGE:
        return command_allows(cli, "purge", "FILTER all all-inboxes dry-run", error) &&
               selection_open_change(selection, cli, CHANGE_PURGE, error) &&
               selection_change(selection, &(struct change){.kind = CHANGE_PURGE}, error);
    }
    g_return_val_if_reached(false);
}

int main(int argc G_GNUC_UNUSED, char **argv)
{
    g_auto(cli_t) cli = {0};
    g_auto(selection_t) selection = {.filter.of_death = true};
    g_autoptr(GError) error = NULL;
    struct settings settings = {0};
    const struct cli_group groups[] = {{options, &settings},
                                       {selection_options, &selection},
                                       {filter_options, &selection.filter},
                                       {0}};
    int status;

    if (!cli_parse(&cli, &tool, groups, argv, &status))
        return status;
    return cli_finish(run(&cli, &settings, &selection, &error) ? EX_OK : cli_fail(&cli, error));
}
