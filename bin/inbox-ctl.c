#include "base/log.h"
#include "ctl/cancel.h"
#include "ctl/drop.h"
#include "ctl/erase.h"
#include "ctl/prune.h"
#include "ctl/settings.h"
#include "ctl/state.h"
#include "ctl/wake.h"
#include "store/schema.h"

#include <stdio.h>
#include <sysexits.h>

#define FIELD(name) offsetof(struct options, name)

enum command {
    NONE = -1,
    PAUSE,
    RESUME,
    DRAIN,
    WAKE,
    REPLAY,
    CANCEL,
    ERASE,
    PRUNE,
    DROP,
    SET,
    SETTINGS,
    MIGRATE,
};

struct options {
    int64_t timeout_ms;
    int64_t spread_ms;
    int64_t priority;
    bool running;
    bool force;
    char *payloads;
    char *ids;
    bool print;
};

static const struct cli_command commands[] = {
    [PAUSE] = {"pause", "Start no more messages, and wait for those that are running"},
    [RESUME] = {"resume", "End a pause or a drain"},
    [DRAIN] = {"drain", "Give each message that is due now one attempt, then pause"},
    [WAKE] = {"wake", "Make retrying messages due now, and end holds"},
    [REPLAY] = {"replay", "Run finished messages again"},
    [CANCEL] = {"cancel", "Turn waiting messages into dead letters, and unblock their keys"},
    [ERASE] = {"erase", "Delete the content of messages in any state (cannot be undone)"},
    [PRUNE] = {"prune", "Delete old finished messages or their payloads (cannot be undone)"},
    [DROP] = {"drop", "Delete an inbox with its messages and settings (cannot be undone)"},
    [SET] = {"set", "Change the settings of an inbox, or with --tenant a tenant's limits"},
    [SETTINGS] = {"settings", "Print the settings of each inbox"},
    [MIGRATE] = {"migrate", "Install or upgrade the schema"},
    {0},
};

static const char *const allowed[] = {
    [PAUSE] = "all-inboxes timeout",
    [RESUME] = "all-inboxes",
    [DRAIN] = "all-inboxes timeout",
    [WAKE] = "all-inboxes FILTER all dry-run",
    [REPLAY] = "all-inboxes FILTER all dry-run spread priority",
    [CANCEL] = "all-inboxes FILTER all dry-run running timeout",
    [ERASE] = "all-inboxes FILTER all dry-run timeout",
    [PRUNE] = "all-inboxes payloads ids dry-run",
    [DROP] = "force dry-run timeout",
    [SET] = "all-inboxes FILTER ID",
    [SETTINGS] = "",
    [MIGRATE] = "print",
};

static const struct cli_option options[] = {
    {"timeout", 0, CLI_DURATION, FIELD(timeout_ms), "D",
     "Wait for workers this long at most, then exit 1 (default: no limit)"},
    {"spread", 0, CLI_DURATION, FIELD(spread_ms), "D",
     "With replay: make the messages due evenly over this period"},
    {"priority", 0, CLI_INTEGER, FIELD(priority), "N",
     "With replay: give the messages this priority"},
    {"running", 0, CLI_FLAG, FIELD(running), NULL,
     "With cancel: also cancel leased messages, and stop their handlers"},
    {"force", 0, CLI_FLAG, FIELD(force), NULL,
     "With drop: also delete unfinished messages and dead letters"},
    {"payloads", 0, CLI_TEXT, FIELD(payloads), "D",
     "With prune: delete the payloads of messages that finished more than this long ago, as in 7d"},
    {"ids", 0, CLI_TEXT, FIELD(ids), "D",
     "With prune: delete messages that finished more than this long ago, so that their ids count "
     "as new again"},
    {"print", 0, CLI_FLAG, FIELD(print), NULL, "With migrate: print the SQL instead of running it"},
    {0},
};

static const struct cli_tool tool = {
    .name = "inbox-ctl",
    .summary = "pause and configure inboxes, and replay, cancel or delete messages",
    .usage = "inbox-ctl pause|drain [--timeout D]\n"
             "inbox-ctl resume\n"
             "inbox-ctl wake|replay|cancel|erase FILTER...    # or --all, or - for stdin\n"
             "inbox-ctl prune [--payloads D] [--ids D]\n"
             "inbox-ctl drop -i NAME [--force]\n"
             "inbox-ctl set [--tenant NAME] SETTING=VALUE...\n"
             "inbox-ctl settings\n"
             "inbox-ctl migrate [--print]\n",
    .examples = "inbox-ctl -i orders pause && deploy && inbox-ctl -i orders resume\n"
                "inbox-ctl wake --tenant acme\n"
                "inbox-ctl replay -i orders --since yesterday --until today\n"
                "inbox-ctl cancel --type reminder --key customer-7\n"
                "inbox-ctl cancel --running --id job-7    # stop a job that is running\n"
                "inbox-ctl erase --all-inboxes --contains ada@example.org --dry-run\n"
                "inbox-ctl set keep-payloads=7d keep-ids=90d    # keep a week of payloads\n"
                "inbox-ctl set -i mail concurrency=5 rate=20/1s tenant-concurrency=2\n"
                "inbox-ctl set -i mail --tenant acme concurrency=0\n",
    .commands = commands,
    .uses_store = true,
};

static bool set_state(const struct cli *cli, struct selection *scope, enum run_state state,
                      int64_t timeout_ms, GError **error)
{
    bool unsettled;

    return selection_scope(scope, cli, error) &&
           state_change(scope->store, scope->inbox, state, timeout_ms, &unsettled, error);
}

static bool replay(const struct cli *cli, struct selection *selection, const struct options *given,
                   GError **error)
{
    struct change change = {
        .kind = CHANGE_REPLAY,
        .spread_ms = given->spread_ms,
        .priority = cli_given(cli, "priority") ? &given->priority : NULL,
    };
    bool replayed = selection_open_change(selection, cli, CHANGE_REPLAY, error) &&
                    selection_change(selection, &change, error);

    if (change.changed)
        log_warn("sends_deduplicated", "%s", CHANGE_REPLAY_NOTE);
    return replayed;
}

static bool drop(const struct cli *cli, struct selection *scope, const struct options *given,
                 GError **error)
{
    struct drop drop = {cli->inbox, given->force, scope->dry_run, .timeout_ms = given->timeout_ms};

    if (!cli_given(cli, "inbox"))
        return error_set(error, INBOX_ERROR_USAGE, "name the inbox to drop with --inbox");
    if (!selection_scope(scope, cli, error) || !drop_run(scope->store, &drop, error))
        return false;
    if (drop.dry_run)
        printf("%" G_GINT64_FORMAT "\n", drop.messages);
    return true;
}

static bool prune(const struct cli *cli, struct selection *scope, const struct options *given,
                  GError **error)
{
    struct retention retention;
    int64_t count;

    if (!retention_parse(given->payloads, given->ids, &retention, error) ||
        !selection_scope(scope, cli, error))
        return false;
    if (!scope->dry_run)
        return prune_run(scope->store, scope->inbox, &retention, error);
    if (!prune_count(scope->store, scope->inbox, &retention, &count, error))
        return false;
    printf("%" G_GINT64_FORMAT "\n", count);
    return true;
}

/* The only filter option that `set` takes is --tenant, with one value. */
static bool read_tenant(const struct cli *cli, const GPtrArray *tenants, const char **tenant,
                        GError **error)
{
    for (const struct cli_option *option = filter_options; option->name; option++) {
        if (cli_given(cli, option->name) && !g_str_equal(option->name, "tenant"))
            return error_set(error, INBOX_ERROR_USAGE, "--%s cannot be used with set",
                             option->name);
    }
    for (guint i = 0; tenants && i < tenants->len; i++) {
        if (*tenant && !g_str_equal(*tenant, tenants->pdata[i]))
            return error_set(error, INBOX_ERROR_USAGE, "set takes one --tenant");
        *tenant = tenants->pdata[i];
    }
    return true;
}

static bool set(const struct cli *cli, const struct selection *scope, GError **error)
{
    g_autoptr(store_t) store = store_new(cli->db);
    const char *tenant = NULL;

    if (cli->program)
        return error_set(error, INBOX_ERROR_USAGE,
                         "set takes SETTING=VALUE arguments, without -- before them");
    if (scope->all_inboxes && cli_given(cli, "inbox"))
        return error_set(error, INBOX_ERROR_USAGE, "give --inbox or --all-inboxes, not both");
    return read_tenant(cli, scope->filter.tenants, &tenant, error) &&
           settings_change(store, scope->all_inboxes ? NULL : cli_inbox(cli), tenant, cli->operands,
                           error);
}

static bool show_settings(const struct cli *cli, GError **error)
{
    g_autoptr(store_t) store = store_new_reader(cli->db);

    return settings_print(store, cli->inbox, error);
}

static bool migrate(const struct cli *cli, bool print, GError **error)
{
    g_autoptr(store_t) store = store_new(cli->db);

    if (print) {
        g_autofree char *script = schema_install_script();

        fputs(script, stdout);
        return true;
    }
    if (!store_connect(store, error))
        return false;
    log_info("schema_ready", "the schema is up to date");
    return true;
}

static bool run(const struct cli *cli, const struct options *given, struct selection *selection,
                GError **error)
{
    if (cli->command != NONE &&
        !command_allows(cli, commands[cli->command].name, allowed[cli->command], error))
        return false;
    switch ((enum command)cli->command) {
    case NONE:
        break;
    case PAUSE:
        return set_state(cli, selection, RUN_PAUSED, given->timeout_ms, error);
    case RESUME:
        return set_state(cli, selection, RUN_RUNNING, given->timeout_ms, error);
    case DRAIN:
        return set_state(cli, selection, RUN_DRAINING, given->timeout_ms, error);
    case WAKE:
        return wake_run(selection, cli, error);
    case REPLAY:
        return replay(cli, selection, given, error);
    case CANCEL:
        return cancel_run(selection, cli, given->running, given->timeout_ms, error);
    case ERASE:
        return selection_open_change(selection, cli, CHANGE_ERASE, error) &&
               erase_run(selection, given->timeout_ms, error);
    case PRUNE:
        return prune(cli, selection, given, error);
    case DROP:
        return drop(cli, selection, given, error);
    case SET:
        return set(cli, selection, error);
    case SETTINGS:
        return show_settings(cli, error);
    case MIGRATE:
        return migrate(cli, given->print, error);
    }
    return error_set(error, INBOX_ERROR_USAGE,
                     "name a command: pause, resume, drain, wake, replay, cancel, erase, prune, "
                     "drop, set, settings or migrate");
}

int main(int argc G_GNUC_UNUSED, char **argv)
{
    g_auto(cli_t) cli = {0};
    g_auto(selection_t) selection = {0};
    g_autoptr(GError) error = NULL;
    struct options given = {.timeout_ms = -1};
    const struct cli_group groups[] = {{options, &given},
                                       {selection_options, &selection},
                                       {filter_options, &selection.filter},
                                       {0}};
    int status;

    if (!cli_parse(&cli, &tool, groups, argv, &status))
        return status;
    return cli_finish(run(&cli, &given, &selection, &error) ? EX_OK : cli_fail(&cli, error));
}
