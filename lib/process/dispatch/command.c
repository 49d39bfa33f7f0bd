#include "process/dispatch/command.h"

#include "os/program.h"
#include "process/trace/trace.h"

#include <unistd.h>

/* What env(1), nice(1) and a shell exit with, for a program that they could not start. */
#define EXIT_NOT_RUNNABLE 126
#define EXIT_NOT_FOUND 127

/* Replace the first word with its path. Takes `argv` over. */
static char **resolve(char **argv, GError **error)
{
    char *path = program_find(argv[0], error);

    if (!path) {
        g_strfreev(argv);
        return NULL;
    }
    g_free(argv[0]);
    argv[0] = path;
    return argv;
}

static bool refuse_command(const char *option, const char *line, const GError *cause,
                           GError **error)
{
    if (g_error_matches(cause, G_SHELL_ERROR, G_SHELL_ERROR_EMPTY_STRING))
        return error_set(error, INBOX_ERROR_USAGE, "--%s: the command is empty", option);
    return error_set(error, INBOX_ERROR_USAGE,
                     "--%s: the command has an unclosed quote, or ends in a backslash: %s", option,
                     line);
}

static bool parse_commands(const char *option, const GPtrArray *lines, GPtrArray *argvs,
                           GError **error)
{
    for (guint i = 0; lines && i < lines->len; i++) {
        g_autoptr(GError) cause = NULL;
        char **argv;

        if (!g_shell_parse_argv(lines->pdata[i], NULL, &argv, &cause))
            return refuse_command(option, lines->pdata[i], cause, error);
        argv = resolve(argv, error);
        if (!argv)
            return false;
        g_ptr_array_add(argvs, argv);
    }
    return true;
}

static GPtrArray *argvs_new(void)
{
    return g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev);
}

static bool add_handler(struct commands *commands, GError **error)
{
    const struct process_options *options = commands->options;
    char **argv;

    if (options->handlers) {
        commands->routes = routes_new(options->handlers, error);
        return commands->routes;
    }
    if (!options->program && !options->to_url)
        return true;
    argv = options->program ? resolve(g_strdupv(options->program), error)
                            : program_for_url(options->to_url, "publish", error);
    if (argv)
        g_ptr_array_add(commands->layers, argv);
    return argv;
}

static bool is_inherited(const char *entry)
{
    static const char *const prefixes[] = {
        /* If this worker is itself a handler, what it was given does not apply to its handlers. */
        "INBOX_MESSAGE_", "INBOX_BATCH_", "INBOX_ATTEMPT=", "INBOX_ONE_OFF=", "INBOX_JOBS=",
        "INBOX_TIMEOUT_MS=", "TRACEPARENT=", "TRACESTATE=",
        /* These hold passwords, and would send a tool that a handler runs to our broker. */
        "INBOX_FROM=", "INBOX_TO=", "INBOX_URL=",
        /* The secrets of the other tools. */
        "INBOX_TOKEN=", "INBOX_METRICS_TOKEN=", "INBOX_WEBHOOK_SECRET=", "INBOX_HTTP_SECRET="};

    for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++) {
        if (g_str_has_prefix(entry, prefixes[i]))
            return false;
    }
    return true;
}

static char **common_environment(const struct process_options *options)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();

    for (char **entry = environ; *entry; entry++) {
        if (is_inherited(*entry))
            g_strv_builder_add(builder, *entry);
    }
    return g_environ_setenv(g_strv_builder_end(builder), "INBOX_NAME", options->inbox, true);
}

bool commands_init(struct commands *commands, const struct process_options *options, GError **error)
{
    *commands = (struct commands){options, argvs_new(), argvs_new(), .after = argvs_new()};
    if (!parse_commands("before", options->before, commands->before, error) ||
        !parse_commands("after", options->after, commands->after, error) ||
        !parse_commands("use", options->use, commands->layers, error) ||
        !add_handler(commands, error))
        return false;
    commands->environment = common_environment(options);
    return commands_check(commands, NULL, error);
}

void commands_clear(struct commands *commands)
{
    g_ptr_array_unref(commands->layers);
    g_ptr_array_unref(commands->before);
    g_ptr_array_unref(commands->after);
    g_clear_pointer(&commands->routes, routes_free);
    g_strfreev(commands->environment);
}

static bool check_program(const char *path, bool has_our_path, GError **error)
{
    g_autofree char *found = program_find(path, error);

    return found && (!has_our_path || program_check_env(found, error));
}

static bool check_hooks(const GPtrArray *hooks, GError **error)
{
    for (guint i = 0; i < hooks->len; i++) {
        if (!check_program(*(char **)hooks->pdata[i], true, error))
            return false;
    }
    return true;
}

/*
 * Middleware may change PATH for the programs that it wraps. So their #! lines are checked against
 * our PATH only if `not_found`, which means that the process exited with 127.
 */
static bool check_layers(const struct commands *commands, const char *routed, bool not_found,
                         GError **error)
{
    const GPtrArray *layers = commands->layers;

    for (guint i = 0; i < layers->len; i++) {
        if (!check_program(*(char **)layers->pdata[i], i == 0 || not_found, error))
            return false;
    }
    return (!commands->routes || routes_check(commands->routes, error)) &&
           (!routed || check_program(routed, layers->len == 0 || not_found, error));
}

bool commands_check(const struct commands *commands, const char *routed, GError **error)
{
    return check_hooks(commands->before, error) && check_hooks(commands->after, error) &&
           check_layers(commands, routed, false, error);
}

bool commands_check_exit(const struct commands *commands, const char *routed, int code,
                         GError **error)
{
    if (code == 0)
        return true;
    if (!check_layers(commands, routed, code == EXIT_NOT_FOUND, error))
        return false;
    /* Only the middleware's exit status shows that the handler's file was still being written. */
    return !commands->options->use || code != EXIT_NOT_RUNNABLE ||
           commands->options->dead_codes[code] ||
           error_set(error, INBOX_ERROR_SETUP, "--use could not run the handler (exit status %d)",
                     code);
}

char **commands_argv(const struct commands *commands, const char *routed, GError **error)
{
    GPtrArray *argv;

    /* Without middleware, exec() itself says what is wrong. */
    if (commands->options->use && !check_layers(commands, routed, false, error))
        return NULL;
    argv = g_ptr_array_new();
    for (guint i = 0; i < commands->layers->len; i++) {
        for (char **word = commands->layers->pdata[i]; *word; word++)
            g_ptr_array_add(argv, *word);
    }
    if (routed)
        g_ptr_array_add(argv, (char *)routed);
    g_ptr_array_add(argv, NULL);
    return (char **)g_ptr_array_free(argv, false);
}

static void begin(struct environment *environment, const struct commands *commands)
{
    environment->entries = g_ptr_array_sized_new(128);
    environment->text = g_string_chunk_new(512);
    for (char **entry = commands->environment; *entry; entry++)
        g_ptr_array_add(environment->entries, *entry);
}

static void set(struct environment *environment, const char *name, const char *value)
{
    g_autofree char *entry = g_strconcat(name, "=", value, NULL);

    g_ptr_array_add(environment->entries, g_string_chunk_insert(environment->text, entry));
}

static void set_number(struct environment *environment, const char *name, int64_t number)
{
    char text[24];

    g_snprintf(text, sizeof text, "%" G_GINT64_FORMAT, number);
    set(environment, name, text);
}

static void set_time(struct environment *environment, const char *name, int64_t us)
{
    g_autoptr(GString) text = g_string_new(NULL);

    time_append(text, us);
    set(environment, name, text->str);
}

static char **end(struct environment *environment, const char *traceparent)
{
    if (traceparent)
        set(environment, "TRACEPARENT", traceparent);
    g_ptr_array_add(environment->entries, NULL);
    return (char **)environment->entries->pdata;
}

char **environment_of_stream(struct environment *environment, const struct commands *commands)
{
    const struct process_options *options = commands->options;
    const char *secret = g_getenv("INBOX_HTTP_SECRET");

    begin(environment, commands);
    if (options->to_url)
        set(environment, "INBOX_URL", options->to_url);
    if (options->to_url && process_is_one_off(options))
        set(environment, "INBOX_ONE_OFF", "1");
    if (options->to_http)
        set_number(environment, "INBOX_JOBS", options->jobs);
    if (options->to_http && options->timeout_ms)
        set_number(environment, "INBOX_TIMEOUT_MS", options->timeout_ms);
    if (options->to_http && secret)
        set(environment, "INBOX_HTTP_SECRET", secret);
    return end(environment, NULL);
}

char **environment_of_message(struct environment *environment, const struct commands *commands,
                              const struct item *item)
{
    const struct message *message = item_message(item);

    begin(environment, commands);
    set(environment, "INBOX_MESSAGE_ID", message->id);
    set(environment, "INBOX_MESSAGE_TYPE", message->type);
    set(environment, "INBOX_MESSAGE_TENANT", message->tenant);
    set(environment, "INBOX_MESSAGE_KEY", message->key);
    set_number(environment, "INBOX_ATTEMPT", message->attempt);
    if (message->tracestate)
        set(environment, "TRACESTATE", message->tracestate);
    return end(environment, trace_parent(item));
}

char **environment_of_batch(struct environment *environment, const struct commands *commands,
                            const GPtrArray *items, enum window_mode mode)
{
    const struct process_options *options = commands->options;
    const struct item *first = items->pdata[0];
    int64_t first_us = G_MAXINT64;
    int64_t last_us = 0;

    for (guint i = 0; i < items->len; i++) {
        first_us = MIN(first_us, item_message(items->pdata[i])->accepted_at_us);
        last_us = MAX(last_us, item_message(items->pdata[i])->accepted_at_us);
    }
    begin(environment, commands);
    set(environment, "INBOX_BATCH_MODE", window_mode_name(mode));
    set_number(environment, "INBOX_BATCH_LENGTH", items->len);
    set_time(environment, "INBOX_BATCH_FIRST_AT", first_us);
    set_time(environment, "INBOX_BATCH_LAST_AT", last_us);
    if (options->handlers || g_strcmp0(options->group_by, "type") == 0)
        set(environment, "INBOX_MESSAGE_TYPE", item_message(first)->type);
    if (g_strcmp0(options->group_by, "tenant") == 0)
        set(environment, "INBOX_MESSAGE_TENANT", item_message(first)->tenant);
    return end(environment, first->trace ? trace_parent(first) : NULL);
}

void environment_clear(struct environment *environment)
{
    g_clear_pointer(&environment->entries, g_ptr_array_unref);
    g_clear_pointer(&environment->text, g_string_chunk_free);
}
