#include "cli/cli.h"

#include "base/limits.h"
#include "base/log.h"
#include "base/repeats.h"
#include "base/text.h"
#include "cli/complete.h"
#include "cli/help.h"
#include "cli/secrets.h"
#include "cli/value.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sysexits.h>
#include <unistd.h>

#define FIELD(name) offsetof(struct cli, name)

static const struct cli_option store_options[] = {
    {"db", 'd', CLI_TEXT, FIELD(db), "CONNINFO",
     "Use this database, or 'local' for a private one (or set INBOX_DB)"},
    {"inbox", 'i', CLI_TEXT, FIELD(inbox), "NAME", "Use this inbox (or set INBOX_NAME)"},
    {0},
};

static const struct cli_option common_options[] = {
    {"verbose", 'v', CLI_FLAG, FIELD(verbose), NULL, "Show progress and a summary"},
    {"log-format", 0, CLI_CHOICE, FIELD(log_format), "text|json",
     "Write log messages to stderr as text or JSON (default: text)"},
    {"help", 'h', CLI_FLAG, FIELD(help), NULL, "Show this help"},
    {"version", 0, CLI_FLAG, FIELD(version), NULL, "Show the version"},
    {0},
};

static const struct cli_option *find_option(const struct cli *cli, const char *spelling,
                                            void **field)
{
    for (const struct cli_group *group = cli->groups; group->options; group++) {
        for (const struct cli_option *option = group->options; option->name; option++) {
            if (spelling[1] == '-' ? !g_str_equal(spelling + 2, option->name)
                                   : spelling[1] != option->letter)
                continue;
            if (field)
                *field = (char *)group->values + option->offset;
            return option;
        }
    }
    return NULL;
}

static gboolean on_option(const char *spelling, const char *word, void *data, GError **error)
{
    void *field = NULL;
    const struct cli_option *option = find_option(data, spelling, &field);

    g_assert(option);
    if (value_set(data, option, field, word, error))
        return true;
    g_prefix_error(error, "--%s: ", option->name);
    return false;
}

static GOptionContext *describe(struct cli *cli)
{
    GOptionContext *context = g_option_context_new(NULL);
    GOptionGroup *entries = g_option_group_new("", "", "", cli, NULL);

    for (const struct cli_group *group = cli->groups; group->options; group++) {
        for (const struct cli_option *option = group->options; option->name; option++) {
            /* FILENAME passes the bytes unchanged. The default mangles them in cron's C locale. */
            int flags = option->argument ? G_OPTION_FLAG_FILENAME : G_OPTION_FLAG_NO_ARG;
            GOptionEntry entry[] = {
                {option->name, option->letter, flags, G_OPTION_ARG_CALLBACK, on_option, NULL, NULL},
                {0},
            };

            g_option_group_add_entries(entries, entry);
        }
    }
    g_option_context_set_main_group(context, entries);
    g_option_context_set_help_enabled(context, false);
    return context;
}

/* Whether the word is an option that takes a value: "--jobs", "-j" or "-j4". */
static bool takes_value(const struct cli *cli, const char *word)
{
    const struct cli_option *option =
        word[0] == '-' && word[1] ? find_option(cli, word, NULL) : NULL;

    return option && option->argument;
}

/* Copy the words before any "--", splitting "-j4" into "-j" and "4", as GLib requires. */
static void split_words(struct cli *cli, char **argv)
{
    GPtrArray *words = g_ptr_array_new();

    for (bool value_follows = false; *argv && !g_str_equal(*argv, "--"); argv++) {
        const char *word = *argv;

        value_follows = !value_follows && takes_value(cli, word);
        if (value_follows && word[1] != '-' && word[2]) {
            g_ptr_array_add(words, g_strndup(word, 2));
            word += 2;
            value_follows = false;
        }
        g_ptr_array_add(words, g_strdup(word));
    }
    g_ptr_array_add(words, NULL);
    cli->words = (char **)g_ptr_array_free(words, false);
    cli->program = *argv ? g_strdupv(argv + 1) : NULL;
}

static bool find_command(struct cli *cli, GError **error)
{
    const struct cli_command *commands = cli->tool->commands;

    if (!commands || !*cli->operands)
        return true;
    for (int i = 0; commands[i].name; i++) {
        if (g_str_equal(commands[i].name, *cli->operands)) {
            cli->command = i;
            cli->operands++;
            return true;
        }
    }
    return error_set(error, INBOX_ERROR_USAGE, "unknown command '%s'", *cli->operands);
}

static const char *environment(const char *name)
{
    const char *value = g_getenv(name);

    return value && *value ? value : NULL;
}

static bool find_store(struct cli *cli, GError **error)
{
    if (!cli->tool->uses_store)
        return true;
    if (!cli->db)
        cli->db = environment("INBOX_DB");
    if (!cli->inbox)
        cli->inbox = environment("INBOX_NAME");
    if (cli->inbox && !text_is_name(cli->inbox, LIMIT_INBOX))
        return error_set(error, INBOX_ERROR_USAGE,
                         "an inbox's name must be 1 to 255 bytes of UTF-8");
    return true;
}

static const char *hint_for(const struct cli *cli, const GError *cause)
{
    bool is_unknown = g_error_matches(cause, G_OPTION_ERROR, G_OPTION_ERROR_UNKNOWN_OPTION);

    return is_unknown && cli->tool->runs_handler && !cli->program
               ? "; if the option is meant for the handler, put -- before the handler"
               : "";
}

static bool parse_words(struct cli *cli, char **argv, GError **error)
{
    g_autoptr(GOptionContext) context = describe(cli);
    g_autoptr(GError) cause = NULL;

    split_words(cli, argv);
    for (char **word = argv + 1; *word; word++)
        secrets_hide(*word);
    if (!g_option_context_parse_strv(context, &cli->words, &cause)) {
        secrets_hide(cause->message);
        return error_set(error, INBOX_ERROR_USAGE, "%s%s", cause->message, hint_for(cli, cause));
    }
    cli->operands = cli->words + 1;
    return find_command(cli, error) && find_store(cli, error);
}

static void begin(struct cli *cli, const struct cli_tool *tool, const struct cli_group *groups)
{
    struct cli_group *next = cli->groups;

    *cli = (struct cli){
        .tool = tool,
        .command = -1,
        .given = g_hash_table_new(g_str_hash, g_str_equal),
        .texts = g_ptr_array_new_with_free_func(g_free),
        .lists = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref),
    };
    for (; groups && groups->options; groups++) {
        g_assert(next < cli->groups + CLI_MAX_GROUPS);
        *next++ = *groups;
    }
    if (tool->uses_store)
        *next++ = (struct cli_group){store_options, cli};
    *next = (struct cli_group){common_options, cli};
}

/*
 * If stdin, stdout or stderr is closed, the next socket would get its number, and we would read or
 * write that socket. Open /dev/null there in the wrong direction, so that using it still fails.
 */
static void reserve_standard_fds(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", fd == STDIN_FILENO ? O_WRONLY : O_RDONLY);
    }
}

/*
 * Make GLib's first parse of a number now. If two threads race to make it, a valid number may be
 * rejected.
 */
static void prepare_numbers(void)
{
    g_ascii_strtoll("0", NULL, 10);
}

bool cli_parse(struct cli *cli, const struct cli_tool *tool, const struct cli_group *groups,
               char **argv, int *status)
{
    g_autoptr(GError) error = NULL;
    bool parsed;

    reserve_standard_fds();
    prepare_numbers();
    begin(cli, tool, groups);
    if (g_strcmp0(argv[1], COMPLETE_ARGUMENT) == 0) {
        complete_print(cli);
        *status = cli_finish(EX_OK);
        return false;
    }
    parsed = parse_words(cli, argv, &error);
    log_init(tool->name, cli->log_format, cli->verbose);
    if (cli->help)
        help_print(cli);
    else if (cli->version)
        printf("%s %s\n", tool->name, INBOX_VERSION);
    else if (parsed)
        return true;
    *status = cli->help || cli->version ? cli_finish(EX_OK) : cli_fail(cli, error);
    return false;
}

void cli_open(struct cli *cli, const struct cli_group *groups)
{
    static const struct cli_tool nameless;

    begin(cli, &nameless, groups);
}

bool cli_set(struct cli *cli, const char *name, const char *word, GError **error)
{
    g_autofree char *spelling = g_strconcat("--", name, NULL);

    for (const struct cli_group *group = cli->groups; group->values != cli; group++) {
        for (const struct cli_option *option = group->options; option->name; option++) {
            if (!g_str_equal(option->name, name))
                continue;
            if (!option->argument && *word && !g_str_equal(word, "true") && !g_str_equal(word, "1"))
                return error_set(error, INBOX_ERROR_USAGE, "%s must be true or be left out", name);
            return on_option(spelling, word, cli, error);
        }
    }
    return error_set(error, INBOX_ERROR_USAGE, "unknown parameter '%s'", name);
}

bool cli_given(const struct cli *cli, const char *name)
{
    return g_hash_table_contains(cli->given, name);
}

const char *cli_inbox(const struct cli *cli)
{
    return cli->inbox ? cli->inbox : "default";
}

int cli_fail(const struct cli *cli, const GError *error)
{
    g_autofree char *message = g_strdup(error->message);

    /* An error may quote a URL that was mistaken for a command, a file or a program. */
    for (char **word = cli->operands; word && *word; word++)
        secrets_hide_quoted(message, *word);
    for (char **word = cli->program; word && *word; word++)
        secrets_hide_quoted(message, *word);
    if (error_is(error, INBOX_ERROR_USAGE))
        log_error("bad_usage", "%s (see %s --help)", message, cli->tool->name);
    else
        log_error("failed", "%s", message);
    return error_exit_status(error);
}

/* The errno of the first failed write to stdout. stdio remembers only that a write failed. */
static int write_errno;

bool cli_flush(void)
{
    if (!write_errno && (fflush(stdout) != 0 || ferror(stdout)))
        write_errno = errno ? errno : EIO;
    return !write_errno;
}

int cli_finish(int status)
{
    if (cli_flush())
        return status;
    log_error("failed", "cannot write to stdout: %s", g_strerror(write_errno));
    return EX_IOERR;
}

void cli_clear(struct cli *cli)
{
    repeats_flush(); /* however the run has ended */
    g_clear_pointer(&cli->given, g_hash_table_unref);
    g_clear_pointer(&cli->texts, g_ptr_array_unref);
    g_clear_pointer(&cli->lists, g_ptr_array_unref);
    g_clear_pointer(&cli->words, g_strfreev);
    g_clear_pointer(&cli->program, g_strfreev);
}
