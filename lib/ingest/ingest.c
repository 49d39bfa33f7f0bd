#include "ingest/ingest.h"

#include "base/text.h"
#include "cli/cli.h"
#include "ingest/files.h"
#include "ingest/stdin_guard.h"
#include "ingest/supervisor.h"
#include "os/program.h"
#include "os/signals.h"

#include <sysexits.h>

#define FIELD(name) offsetof(struct settings, name)

static const struct cli_option options[] = {
    {"from", 0, CLI_TEXT, FIELD(url), "URL", "Receive webhooks, or consume a broker (INBOX_FROM)"},
    {"format", 0, CLI_CHOICE, FIELD(format), "envelope|raw|cloudevents|masstransit|lines",
     "What each input is; with lines, each line of text is one payload (envelope)"},
    {"raw", 0, CLI_FLAG, FIELD(raw), NULL, "Each JSON value is one payload: --format raw"},
    {"each", 0, CLI_TEXT, FIELD(each), "PATH",
     "Each element of the array at .events, or at . for a whole input, is one input"},
    {"id-from", 0, CLI_LIST, FIELD(id_from), "PATH",
     "Take the id from .order.id, /order/id or header:NAME; repeat it to join several parts"},
    {"type-from", 0, CLI_TEXT, FIELD(type_from), "PATH", "Take the type from a path or a header"},
    {"tenant-from", 0, CLI_TEXT, FIELD(tenant_from), "PATH",
     "Take the tenant from a path or a header"},
    {"key-from", 0, CLI_TEXT, FIELD(key_from), "PATH",
     "Take the ordering key from a path or a header"},
    {"payload-from", 0, CLI_TEXT, FIELD(payload_from), "PATH",
     "Keep only this part of the payload, or the JSON that a string there holds"},
    {"missing-id", 0, CLI_CHOICE, FIELD(missing_id), "reject|hash|random",
     "For a message with no id; hash makes equal payloads one message (reject)"},
    {"id", 0, CLI_TEXT, FIELD(id), "ID", "The id of a single message that has none"},
    {"type", 0, CLI_TEXT, FIELD(type), "NAME", "The type of messages that have none"},
    {"tenant", 0, CLI_TEXT, FIELD(tenant), "NAME", "The tenant of messages that have none"},
    {"key", 0, CLI_TEXT, FIELD(key), "KEY", "The ordering key of messages that have none"},
    {"header", 0, CLI_LIST, FIELD(headers), "NAME=VALUE",
     "A header for messages that have none of that name; it may be repeated"},
    {"priority", 0, CLI_INTEGER, FIELD(priority), "N", "The priority of messages that have none"},
    {"delay", 0, CLI_DURATION, FIELD(delay_ms), "DURATION", "The delay of messages that have none"},
    {"ttl", 0, CLI_DURATION, FIELD(ttl_ms), "DURATION",
     "Messages that have no expiry end as expired if they still wait after this long"},
    {"supersede", 0, CLI_FLAG, FIELD(supersede), NULL,
     "Each message replaces the waiting ones of its key and type, unless it says otherwise"},
    {"batch-size", 0, CLI_POSITIVE, FIELD(batch_size), "N", "Store when N are buffered (1000)"},
    {"batch-wait", 0, CLI_DURATION, FIELD(batch_wait_ms), "DURATION",
     "Store a partial batch this long after its first message (0: as soon as input pauses)"},
    {"max-bytes", 0, CLI_SIZE, FIELD(max_bytes), "SIZE",
     "Refuse a longer input; quarantine it, if from a source (32MiB)"},
    {"print", 0, CLI_CHOICE, FIELD(print), "receipts|accepted",
     "After the commit, print a receipt for each input, or each new envelope"},
    {"limit", 0, CLI_POSITIVE, FIELD(limit), "N", "Stop after N inputs"},
    {"idle-exit", 0, CLI_DURATION, FIELD(idle_exit_ms), "DURATION",
     "Stop after this long with no input"},
    {"keep-going", 0, CLI_FLAG, FIELD(keep_going), NULL,
     "Go on even if the first 100 inputs of files or stdin all fail for one cause"},
    {"dry-run", 0, CLI_FLAG, FIELD(dry_run), NULL,
     "Print the envelopes that a file would give; store nothing"},
    {0},
};

static const struct cli_tool tool = {
    .name = "inbox-ingest",
    .summary = "store messages once, and acknowledge them after the commit",
    .usage = "inbox-ingest [OPTIONS] [FILE...]\n"
             "inbox-ingest [OPTIONS] --from URL\n"
             "inbox-ingest [OPTIONS] -- SOURCE [ARG...]\n",
    .examples = "echo '{\"id\":\"evt_1\",\"payload\":{\"order\":17}}' | inbox-ingest\n"
                "echo '{\"n\":1}' | inbox-ingest --raw --id job-1 --print receipts\n"
                "ls *.pdf | inbox-ingest --format lines --id-from .\n"
                "inbox-ingest --raw --each .events --id-from .id export.json\n"
                "inbox-ingest --raw --id-from .id --type-from .type webhooks.json\n"
                "inbox-ingest --raw --missing-id hash --dry-run events.json\n"
                "inbox-ingest --from 'amqp://localhost?queue=orders'\n",
    .uses_store = true,
};

static bool misuse(GError **error, const char *problem)
{
    return error_set(error, INBOX_ERROR_USAGE, "%s", problem);
}

static bool choose_input(const struct cli *cli, struct settings *settings, GError **error)
{
    int ways = !!*cli->operands + !!cli->program + !!settings->url;
    const char *usual = g_getenv("INBOX_FROM");

    if (ways > 1)
        return misuse(error, "give only one of files, --from and a source after --");
    if (cli->program && !*cli->program)
        return misuse(error, "no source after --");
    settings->url_is_inherited = ways == 0 && usual && *usual && !settings->dry_run;
    if (settings->url_is_inherited)
        settings->url = usual;
    settings->from_source = settings->url || cli->program;
    settings->one_off = !settings->from_source || settings->limit || settings->idle_exit_ms;
    if (settings->dry_run && settings->from_source)
        return misuse(error, "--dry-run is for files and stdin, since a source needs receipts");
    if (settings->format == FORMAT_LINES && settings->from_source)
        return misuse(error, settings->url_is_inherited
                                 ? "--format lines is for files and stdin, and INBOX_FROM names a "
                                   "source; name - to read stdin"
                                 : "--format lines is for files and stdin, since a source prints "
                                   "envelopes; pipe the lines in");
    return true;
}

static bool check_name(const char *option, const char *name, int most, GError **error)
{
    return !name || text_is_name(name, (size_t)most) ||
           error_set(error, INBOX_ERROR_USAGE, "%s takes 1 to %d bytes of UTF-8", option, most);
}

static bool check_names(const struct settings *settings, GError **error)
{
    return check_name("--id", settings->id, MESSAGE_MAX_ID, error) &&
           check_name("--type", settings->type, MESSAGE_MAX_NAME, error) &&
           check_name("--tenant", settings->tenant, MESSAGE_MAX_NAME, error) &&
           check_name("--key", settings->key, MESSAGE_MAX_ID, error);
}

static bool complete_settings(const struct cli *cli, struct settings *settings, GError **error)
{
    if (settings->raw && cli_given(cli, "format") && settings->format != FORMAT_RAW)
        return misuse(error, "--raw and --format name different formats");
    if (settings->max_bytes < 1 || settings->max_bytes > MESSAGE_MAX_LINE)
        return misuse(error, "--max-bytes is from 1 to 256MiB");
    if (cli_given(cli, "idle-exit") && settings->idle_exit_ms == 0)
        return misuse(error, "--idle-exit must be more than 0");
    if (cli_given(cli, "ttl") && settings->ttl_ms == 0)
        return misuse(error, "--ttl must be more than 0, or every message would expire at once");
    if (settings->dry_run && settings->print == PRINT_RECEIPTS)
        return misuse(error, "--dry-run stores nothing, so it has no receipts to print");
    if (settings->id && settings->missing_id != MISSING_ID_REJECT)
        return misuse(error, "--id and --missing-id both give a message its id; use one of them");
    if (settings->raw)
        settings->format = FORMAT_RAW;
    if (settings->dry_run)
        settings->print = PRINT_ACCEPTED;
    settings->db = cli->db;
    settings->inbox = cli_inbox(cli);
    return check_names(settings, error) && choose_input(cli, settings, error);
}

/* These two return the exit status, unless they set `error`. */

static int run_files(struct intake *intake, const struct settings *settings, char **operands,
                     GError **error)
{
    char *const *names = *operands ? operands : (char *[]){"-", NULL};
    bool sound;

    if (!files_check(names, error))
        return EX_OK;
    intake_connect(intake);
    sound = files_read(intake, settings, names);
    intake_finish(intake, error);
    return sound && !intake_had_bad_input(intake) ? EX_OK : EX_DATAERR;
}

static int run_source(struct intake *intake, const struct settings *settings, char **program,
                      GError **error)
{
    g_auto(GStrv) argv =
        program ? g_strdupv(program) : program_for_url(settings->url, "consume", error);
    g_autofree char *path = argv ? program_find(argv[0], error) : NULL;
    struct stdin_guard guard = {0};

    if (!path ||
        (settings->url_is_inherited && !stdin_guard_start(&guard, intake, settings->inbox, error)))
        return EX_OK;
    supervisor_run(intake, settings, path, argv);
    stdin_guard_finish(&guard);
    intake_finish(intake, error);
    /* A service that is told to stop has not failed because of a message that it once met. */
    if (!settings->one_off && signals_stop_asked())
        return EX_OK;
    return intake_had_bad_input(intake) ? EX_DATAERR : EX_OK;
}

int ingest_main(char **argv)
{
    struct settings settings = {
        .batch_size = 1000,
        .max_bytes = MESSAGE_DEFAULT_MAX_BYTES,
        .print = PRINT_NOTHING,
    };
    g_auto(cli_t) cli = {0};
    g_autoptr(GError) error = NULL;
    g_autoptr(intake_t) intake = NULL;
    int status = EX_OK;

    if (!cli_parse(&cli, &tool, (struct cli_group[]){{options, &settings}, {0}}, argv, &status))
        return status;
    signals_init();
    if (complete_settings(&cli, &settings, &error))
        intake = intake_new(&settings, &error);
    if (intake)
        status = settings.from_source ? run_source(intake, &settings, cli.program, &error)
                                      : run_files(intake, &settings, cli.operands, &error);
    return error ? cli_fail(&cli, error) : status;
}
