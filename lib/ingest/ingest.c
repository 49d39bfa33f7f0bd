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
    {"from", 0, CLI_TEXT, FIELD(url), "URL",
     "Receive webhooks or consume from a broker at this URL (or set INBOX_FROM)"},
    {"format", 0, CLI_CHOICE, FIELD(format), "envelope|raw|cloudevents|masstransit|lines",
     "Read each input in this format; with lines, each line of text is one payload (default: "
     "envelope)"},
    {"raw", 0, CLI_FLAG, FIELD(raw), NULL,
     "Read each JSON value as one payload; the same as --format raw"},
    {"each", 0, CLI_TEXT, FIELD(each), "PATH",
     "Treat each element of the array at PATH as one input; use . for a top-level array"},
    {"id-from", 0, CLI_LIST, FIELD(id_from), "PATH",
     "Take the id from PATH, such as .order.id, /order/id or header:NAME; repeat the option to "
     "join several parts"},
    {"type-from", 0, CLI_TEXT, FIELD(type_from), "PATH", "Take the type from PATH"},
    {"tenant-from", 0, CLI_TEXT, FIELD(tenant_from), "PATH", "Take the tenant from PATH"},
    {"key-from", 0, CLI_TEXT, FIELD(key_from), "PATH", "Take the ordering key from PATH"},
    {"payload-from", 0, CLI_TEXT, FIELD(payload_from), "PATH",
     "Store only this part of the payload; if it is a string that holds JSON, store that JSON"},
    {"missing-id", 0, CLI_CHOICE, FIELD(missing_id), "reject|hash|random",
     "Quarantine a message that has no id, or give it its payload's hash or a random id (default: "
     "reject)"},
    {"id", 0, CLI_TEXT, FIELD(id), "ID", "Give this id to a single message that has none"},
    {"type", 0, CLI_TEXT, FIELD(type), "NAME", "Give this type to messages that have none"},
    {"tenant", 0, CLI_TEXT, FIELD(tenant), "NAME", "Give this tenant to messages that have none"},
    {"key", 0, CLI_TEXT, FIELD(key), "KEY", "Give this ordering key to messages that have none"},
    {"header", 0, CLI_LIST, FIELD(headers), "NAME=VALUE",
     "Add this header to messages that lack it; the option may be repeated"},
    {"priority", 0, CLI_INTEGER, FIELD(priority), "N",
     "Give this priority to messages that have none"},
    {"delay", 0, CLI_DURATION, FIELD(delay_ms), "DURATION",
     "Give this delay to messages that have none"},
    {"ttl", 0, CLI_DURATION, FIELD(ttl_ms), "DURATION",
     "Expire a message that is still waiting after this long, unless it has its own expiry"},
    {"supersede", 0, CLI_FLAG, FIELD(supersede), NULL,
     "Let each message replace the waiting messages of its key and type, unless its envelope says "
     "otherwise"},
    {"batch-size", 0, CLI_POSITIVE, FIELD(batch_size), "N",
     "Store a batch when it has N inputs (default: 1000)"},
    {"batch-wait", 0, CLI_DURATION, FIELD(batch_wait_ms), "DURATION",
     "Store a partial batch this long after its first message (default: 0, as soon as input "
     "pauses)"},
    {"max-bytes", 0, CLI_SIZE, FIELD(max_bytes), "SIZE",
     "Refuse a longer input, or quarantine it if it is from a source (default: 32MiB)"},
    {"print", 0, CLI_CHOICE, FIELD(print), "receipts|accepted",
     "After the commit, print a receipt for each input, or the envelope of each new message"},
    {"limit", 0, CLI_POSITIVE, FIELD(limit), "N", "Stop after N inputs"},
    {"idle-exit", 0, CLI_DURATION, FIELD(idle_exit_ms), "DURATION",
     "Stop when no input has arrived for this long"},
    {"keep-going", 0, CLI_FLAG, FIELD(keep_going), NULL,
     "Go on even if the first 100 inputs from files or stdin all fail in the same way"},
    {"dry-run", 0, CLI_FLAG, FIELD(dry_run), NULL,
     "Print the envelopes that the files would give, and store nothing"},
    {0},
};

static const struct cli_tool tool = {
    .name = "inbox-ingest",
    .summary = "store messages once, and acknowledge them after the commit",
    .usage = "inbox-ingest [OPTIONS] [FILE...]\n"
             "inbox-ingest [OPTIONS] --from URL\n"
             "inbox-ingest [OPTIONS] -- SOURCE [ARG...]\n"
             "\n"
             "A SOURCE is a program that prints envelopes and reads a receipt for each.\n"
             "See SOURCES and RECEIPTS in inbox-envelope(5).\n",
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
        return misuse(error, "give only one kind of input: files, --from, or a source after --");
    if (cli->program && !*cli->program)
        return misuse(error, "-- must be followed by the command of a source");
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
                                   "source; give - as the file to read stdin"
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
        return misuse(error, "--max-bytes must be from 1 byte to 256MiB");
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

/* The next two functions return the exit status, unless they set `error`. */

static int run_files(struct intake *intake, const struct settings *settings, char **operands,
                     GError **error)
{
    char *const *names = *operands ? operands : (char *[]){"-", NULL};
    bool all_read;

    if (!files_check(names, error))
        return EX_OK;
    intake_connect(intake);
    all_read = files_read(intake, settings, names);
    intake_finish(intake, error);
    return all_read && !intake_had_bad_input(intake) ? EX_OK : EX_DATAERR;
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
    /* Bad input earlier in its life does not make a service fail when it is told to stop. */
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
