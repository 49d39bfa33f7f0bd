/* Which options go together. Everything here is decided before anything connects. */
#include "process/options.h"

#include "base/text.h"
#include "base/units.h"
#include "message/message.h"
#include "message/path.h"
#include "transport/url.h"

#define MAX_JOBS 1024
#define MAX_KEY_RUN 10000
#define ATOMIC_KEY_RUN 100 /* the default where each effect commits with its outcome */
#define LEAST_LEASE_MS 100
#define ONE_PASS_SIZE 100

#define refuse(error, ...) error_set(error, INBOX_ERROR_USAGE, __VA_ARGS__)

/* `option` is refused if `with` is also given, or if `without` is not given. */
static const struct rule {
    const char *option;
    const char *with;
    const char *without;
    const char *why;
} rules[] = {
    {"batch-size", "stream", NULL, "a handler reads either one batch or a stream"},
    {"handlers", "stream", NULL, "one stream handler reads the messages of every type"},
    {"one-pass", "drain", NULL, "a run ends either after one lease or when nothing is due"},
    {"one-pass", "once", NULL, "a run ends either after one lease or when nothing is due"},
    {"no-hold-key", "hold-key", NULL, "they contradict each other"},
    {"stream", "sql", NULL, "no process is run"},
    {"use", "sql", NULL, "there is no process to wrap"},
    {"after", "sql", NULL, "the message is complete as soon as the statement is"},
    {"stdin", "sql", NULL, "the statement always gets the whole envelope"},
    {"verdict-fd", "sql", NULL, "no process is run"},
    {"dead-on", "sql", NULL, "a statement has no exit status"},
    {"batch-size", "to", NULL, "messages are passed on as they come"},
    {"stdin", "to", NULL, "the whole envelope is passed on"},
    {"verdict-fd", "to", NULL, "messages are passed on without a handler"},
    {"dead-on", "to", NULL, "messages are passed on without a handler"},
    {"dead-on", "stream", NULL,
     "a stream's exit status belongs to no one message; write a verdict with the outcome \"dead\" "
     "instead"},
    {"batch-wait", NULL, "batch-size", "it sets how long a batch may take to fill"},
    {"group-by", NULL, "batch-size", "it sets which messages may share a batch"},
};

static bool check_rules(const struct cli *cli, GError **error)
{
    for (const struct rule *rule = rules; rule < rules + G_N_ELEMENTS(rules); rule++) {
        if (!cli_given(cli, rule->option))
            continue;
        if (rule->with && cli_given(cli, rule->with))
            return refuse(error, "--%s cannot be used with --%s: %s", rule->option, rule->with,
                          rule->why);
        if (rule->without && !cli_given(cli, rule->without))
            return refuse(error, "--%s needs --%s: %s", rule->option, rule->without, rule->why);
    }
    return true;
}

static bool check_to_url(struct process_options *options, const char *url, GError **error)
{
    for (guint i = 0; i < options->to->len; i++) {
        if (!g_str_equal(options->to->pdata[i], url))
            return refuse(error, "--to: it is given twice, with different values, but only "
                                 "inbox:NAME can be repeated; to reach several URLs, copy to one "
                                 "inbox for each and run a worker on each inbox");
    }
    options->to_url = url;
    options->to_http = url_is_web(url);
    options->stream = !options->to_http;
    return !options->to_http || !options->recycle ||
           refuse(error, "--recycle cannot be used with an HTTP URL: no handler is run");
}

static bool add_to_inbox(struct process_options *options, const char *name, GError **error)
{
    if (g_str_has_prefix(name, "//"))
        return refuse(error, "--to inbox:NAME is not a URL: leave out the //");
    if (!text_is_name(name, MESSAGE_MAX_NAME))
        return refuse(error, "--to inbox:NAME needs a name of 1 to 255 bytes of UTF-8");
    if (g_str_equal(name, options->inbox))
        return refuse(error,
                      "--to names the inbox being read, where every copy would be a duplicate");
    if (!options->to_inboxes)
        options->to_inboxes = g_ptr_array_new();
    if (!g_ptr_array_find_with_equal_func(options->to_inboxes, name, g_str_equal, NULL))
        g_ptr_array_add(options->to_inboxes, (char *)name);
    return true;
}

static bool check_to(struct process_options *options, GError **error)
{
    for (guint i = 0; i < options->to->len; i++) {
        const char *to = options->to->pdata[i];

        if (!g_str_has_prefix(to, "inbox:"))
            return check_to_url(options, to, error);
        if (!add_to_inbox(options, to + strlen("inbox:"), error))
            return false;
    }
    return (!options->stream && !options->use) ||
           refuse(error, "--%s cannot be used with --to inbox:NAME: no process is run",
                  options->stream ? "stream" : "use");
}

/*
 * Default to INBOX_TO, but not after a bare --. That is a handler that went missing, as through an
 * unset variable.
 */
static bool take_default_to(const struct process_options *options, struct cli *cli, GError **error)
{
    const char *to = g_getenv("INBOX_TO");

    if (!to || !*to || cli->program || options->handlers || options->to || options->sql)
        return true;
    return cli_set(cli, "to", to, error);
}

/* Exactly one option must say what runs the messages. */
static bool check_one_given(const struct process_options *options, const struct cli *cli,
                            GError **error)
{
    const char *given[4];
    int count = 0;

    if (options->handlers)
        given[count++] = "--handlers";
    if (options->to)
        given[count++] = "--to";
    if (options->sql)
        given[count++] = "--sql";
    if (options->program)
        given[count++] = "a handler after --";
    if (count > 1)
        return refuse(error, "%s cannot be used with %s: give only one of them", given[0],
                      given[1]);
    if (count == 0 && cli->program)
        return refuse(error, "no handler follows --: name the program to run");
    return count == 1 ||
           refuse(error, "no handler: give one of -- HANDLER, --handlers, --to and --sql");
}

static bool check_dispatcher(struct process_options *options, const struct cli *cli, GError **error)
{
    options->program = cli->program && *cli->program ? cli->program : NULL;
    if (*cli->operands)
        return refuse(error, "unexpected '%s': a handler comes after --", *cli->operands);
    if (!check_one_given(options, cli, error))
        return false;
    if (options->sql && !options->sql[strspn(options->sql, " \t\n;")])
        return refuse(error, "--sql needs a statement");
    return !options->to || check_to(options, error);
}

static bool check_handler(const struct process_options *options, GError **error)
{
    if (options->jobs > MAX_JOBS)
        return refuse(error, "--jobs is at most %d; start more workers", MAX_JOBS);
    if (options->verdict_fd != 1 && options->verdict_fd != 3)
        return refuse(error, "--verdict-fd must be 3 or 1");
    if (options->recycle && !options->stream)
        return refuse(error, "--recycle needs --stream: only a stream handler is kept running");
    if (options->stream && options->stdin_form == STDIN_PAYLOAD)
        return refuse(error, "--stdin payload cannot be used with --stream: each verdict needs the "
                             "seq from the envelope");
    return true;
}

static bool check_key_run(struct process_options *options, const struct cli *cli, GError **error)
{
    bool is_atomic = (options->sql || options->to_inboxes) && !options->before && !options->after;

    if (is_atomic && !cli_given(cli, "key-run"))
        options->key_run = ATOMIC_KEY_RUN;
    if (options->key_run > MAX_KEY_RUN)
        return refuse(error, "--key-run is at most %d", MAX_KEY_RUN);
    if (options->key_run > 1 && options->sql && options->before)
        return refuse(error,
                      "--key-run cannot be above 1 with both --sql and --before: a statement could "
                      "commit ahead of an earlier message that the hook had completed");
    return true;
}

static bool check_times(struct process_options *options, const struct cli *cli, GError **error)
{
    if (options->lease_ms < LEAST_LEASE_MS)
        return refuse(error, "--lease is at least %dms", LEAST_LEASE_MS);
    if (!cli_given(cli, "heartbeat"))
        options->heartbeat_ms = options->lease_ms / 3;
    if (options->heartbeat_ms == 0)
        return refuse(error, "--heartbeat must be more than 0");
    if (options->heartbeat_ms > options->lease_ms / 2)
        return refuse(error, "--heartbeat must be at most half of --lease");
    if (options->poll_ms == 0 || (cli_given(cli, "max-time") && options->max_time_ms == 0))
        return refuse(error, "--%s must be more than 0", options->poll_ms ? "max-time" : "poll");
    if (!cli_given(cli, "retry-max-delay"))
        options->retry.max_delay_ms = MAX(options->retry.max_delay_ms, options->retry.delay_ms);
    return true;
}

static bool read_dead_codes(struct process_options *options, GError **error)
{
    g_auto(GStrv) codes = g_strsplit(options->dead_on ? options->dead_on : "65", ",", -1);

    options->dead_codes[65] = true;
    for (char **text = codes; *text; text++) {
        int64_t code;

        if (!g_ascii_string_to_signed(g_strstrip(*text), 10, 1, 255, &code, NULL))
            return refuse(error, "--dead-on: '%s' is not an exit status from 1 to 255", *text);
        options->dead_codes[code] = true;
    }
    return true;
}

static bool read_rate(struct process_options *options, GError **error)
{
    g_autoptr(GError) cause = NULL;
    struct start_rate rate;

    if (!start_rate_parse(options->rate_text, &rate, &cause))
        return refuse(error, "--rate: %s", cause->message);
    options->rate_limit = rate.starts;
    options->rate_period_ms = rate.period_ms;
    return true;
}

static bool check_batches(struct process_options *options, GError **error)
{
    const char *by = options->group_by;

    if (options->one_pass && !options->lease_size)
        options->lease_size = MAX(ONE_PASS_SIZE, options->batch.size);
    if (options->lease_size && options->batch.size > options->lease_size)
        return refuse(error, "--batch-size is above --lease-size, so a batch could never fill");
    if (options->rate_limit && options->batch.size > options->rate_limit)
        return refuse(
            error, "--batch-size is above the count of --rate, so a full batch could never start");
    if (!by || g_str_equal(by, "type") || g_str_equal(by, "tenant"))
        return true;
    options->group_path = path_parse(by, error);
    if (!options->group_path)
        g_prefix_error(error, "--group-by must be type, tenant or a path: ");
    return options->group_path;
}

bool process_options_check(struct process_options *options, struct cli *cli, GError **error)
{
    options->db = cli->db;
    options->inbox = cli_inbox(cli);
    if (options->tenant && !text_is_name(options->tenant, MESSAGE_MAX_NAME))
        return refuse(error, "--tenant needs a name of 1 to 255 bytes of UTF-8");
    return take_default_to(options, cli, error) && check_dispatcher(options, cli, error) &&
           check_rules(cli, error) && check_handler(options, error) &&
           check_key_run(options, cli, error) && check_times(options, cli, error) &&
           read_dead_codes(options, error) && (!options->rate_text || read_rate(options, error)) &&
           check_batches(options, error);
}

void process_options_clear(struct process_options *options)
{
    g_clear_pointer(&options->group_path, g_strfreev);
    g_clear_pointer(&options->to_inboxes, g_ptr_array_unref);
}
