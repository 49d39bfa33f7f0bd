#include "transport/transport.h"

#include "cli/cli.h"

#include <sysexits.h>

enum command {
    COMMAND_CONSUME,
    COMMAND_PUBLISH,
};

static const struct cli_command commands[] = {
    [COMMAND_CONSUME] = {"consume", "Print each delivery as an envelope, and acknowledge it after "
                                    "reading its receipt (run by inbox-ingest --from)"},
    [COMMAND_PUBLISH] = {"publish", "Send each envelope on stdin, and write its verdict once it is "
                                    "confirmed (run by inbox-process --to)"},
    {0},
};

const char *const transport_parameters[] = {"prefetch", "trust_headers", "exact", "id_header",
                                            NULL};

static bool read_url(const struct transport *transport, const struct cli *cli, struct url *url,
                     GError **error)
{
    const char *text = cli->operands[0] ? cli->operands[0] : g_getenv("INBOX_URL");

    if (cli->program || (cli->operands[0] && cli->operands[1]))
        return error_set(error, INBOX_ERROR_USAGE, "too many arguments");
    if (!text || !*text)
        return error_set(error, INBOX_ERROR_USAGE,
                         "no URL: set INBOX_URL, or give the URL as an argument");
    if (!url_parse(url, text, error))
        return false;
    if (!g_strv_contains(transport->schemes, url->scheme))
        return error_set(error, INBOX_ERROR_USAGE, "the URL must begin with %s://, not %s://",
                         transport->schemes[0], url->scheme);
    return !transport->parameters ||
           url_check_parameters(url, transport->parameters, transport_parameters, error);
}

static bool run(const struct transport *transport, const struct cli *cli, GError **error)
{
    g_auto(url_t) url = {0};

    if (cli->command < 0)
        return error_set(error, INBOX_ERROR_USAGE, "name a command: consume or publish");
    if (!read_url(transport, cli, &url, error))
        return false;
    return cli->command == COMMAND_CONSUME ? source_run(transport->source, &url, error)
                                           : publisher_run(transport->publisher, &url, error);
}

int transport_main(const struct transport *transport, char **argv)
{
    g_autofree char *usage =
        g_strdup_printf("%s consume|publish [OPTIONS] [URL]\n", transport->name);
    const struct cli_tool tool = {
        .name = transport->name,
        .summary = transport->summary,
        .usage = usage,
        .examples = transport->examples,
        .commands = commands,
    };
    g_auto(cli_t) cli = {0};
    g_autoptr(GError) error = NULL;
    int status;

    if (!cli_parse(&cli, &tool, NULL, argv, &status))
        return status;
    return run(transport, &cli, &error) ? EX_OK : cli_fail(&cli, error);
}
