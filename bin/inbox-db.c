#include "cli/cli.h"
#include "db/server.h"

#include <stdio.h>
#include <sysexits.h>

enum command {
    START,
    STOP,
    STATUS,
    URL,
};

static const struct cli_command commands[] = {
    [START] = {"start", "Start the server, and create the database on first use"},
    [STOP] = {"stop", "Stop the server and keep its data"},
    [STATUS] = {"status", "Say whether the server is running, and exit 1 if it is not"},
    [URL] = {"url", "Print the connection string"},
    {0},
};

static const struct cli_option options[] = {
    {"start", 0, CLI_FLAG, 0, NULL, "With url, start the server first"},
    {0},
};

static const struct cli_tool tool = {
    .name = "inbox-db",
    .summary = "run a private local PostgreSQL for the inbox tools",
    .usage = "inbox-db start|stop|status\n"
             "inbox-db url [--start]\n",
    .examples = "export INBOX_DB=local    # every tool now uses it, and starts it on demand\n"
                "psql \"$(inbox-db url --start)\"\n"
                "inbox-db stop\n",
    .commands = commands,
};

static bool check_usage(const struct cli *cli, bool start, GError **error)
{
    if (cli->command < 0)
        return error_set(error, INBOX_ERROR_USAGE, "name a command: start, stop, status or url");
    if (*cli->operands || cli->program)
        return error_set(error, INBOX_ERROR_USAGE, "%s takes no arguments",
                         commands[cli->command].name);
    if (start && cli->command != URL)
        return error_set(error, INBOX_ERROR_USAGE, "--start works only with the command url");
    return true;
}

static bool change(struct home *home, bool start, bool stop, GError **error)
{
    if (start)
        return home_enter(home, error) && server_start(home, error);
    if (stop && home_exists(home))
        return home_enter(home, error) && server_stop(home, error);
    return true;
}

static int report(const struct home *home, enum command command)
{
    g_autofree char *url = home_url(home);
    pid_t pid;

    if (command == URL)
        puts(url);
    if (command != STATUS)
        return EX_OK;
    pid = server_ready_pid(home);
    if (pid)
        printf("running in %s, pid %d\n", home->path, pid);
    else
        puts("stopped");
    return pid ? EX_OK : 1;
}

int main(int argc G_GNUC_UNUSED, char **argv)
{
    g_auto(cli_t) cli = {0};
    g_auto(home_t) home = {0};
    g_autoptr(GError) error = NULL;
    bool start = false;
    int status;

    if (!cli_parse(&cli, &tool, (struct cli_group[]){{options, &start}, {0}}, argv, &status))
        return status;
    if (!check_usage(&cli, start, &error) || !home_find(&home, &error) ||
        !change(&home, start || cli.command == START, cli.command == STOP, &error))
        return cli_fail(&cli, error);
    return cli_finish(report(&home, cli.command));
}
