#include "base/units.h"
#include "cli/cli.h"
#include "os/signals.h"
#include "serve/http.h"
#include "serve/listener.h"

#include <malloc.h>
#include <sysexits.h>

#define DEFAULT_LISTEN "127.0.0.1:8080"

static const struct cli_option options[] = {
    {"listen", 'l', CLI_TEXT, 0, "ADDRESS:PORT",
     "Listen on this address, which needs INBOX_TOKEN unless it is loopback "
     "(default: " DEFAULT_LISTEN ")"},
    {0},
};

static const struct cli_tool tool = {
    .name = "inbox-serve",
    .summary = "serve a web console, metrics and an HTTP API for operators",
    .usage = "inbox-serve [--listen ADDRESS:PORT]\n",
    .examples = "inbox-serve &    # the console is http://127.0.0.1:8080/\n"
                "curl localhost:8080/metrics\n"
                "curl 'localhost:8080/inboxes/orders/messages?state=dead&limit=10'\n"
                "curl localhost:8080/inboxes/orders/dead-letters    # the groups, with their ids\n"
                "curl -X POST localhost:8080/inboxes/orders/dead-letters/retry?group=ID\n"
                "curl -X POST 'localhost:8080/inboxes/orders/processor/drain?timeout=1m'\n",
    .uses_store = true,
};

/* A token read from a file often ends in a line break, which no header can carry. */
static char *read_token(const char *variable)
{
    char *token = g_strdup(g_getenv(variable));

    if (token && !*g_strstrip(token))
        g_clear_pointer(&token, g_free);
    return token;
}

static bool serve(const struct cli *cli, const char *address, GError **error)
{
    g_autofree char *token = read_token("INBOX_TOKEN");
    g_autofree char *metrics_token = read_token("INBOX_METRICS_TOKEN");
    struct service service = {.inbox = cli->inbox, .tokens = {token, metrics_token}};
    int listener;
    bool served;

    if (*cli->operands || cli->program)
        return error_set(error, INBOX_ERROR_USAGE,
                         "unexpected argument; to choose an address, use --listen");
    if (token && g_strcmp0(token, metrics_token) == 0)
        return error_set(error, INBOX_ERROR_USAGE,
                         "INBOX_METRICS_TOKEN is the same as INBOX_TOKEN, so it would give full "
                         "access: choose a different token");
    /*
     * Pin the mmap threshold. Otherwise malloc raises it, and each thread keeps the memory of its
     * largest response.
     */
    mallopt(M_MMAP_THRESHOLD, 64 * KIB);
    signals_init();
    listener = listener_open(address, token, error);
    if (listener < 0)
        return false;
    service_open(&service, cli->db);
    served = service_begin(&service, error) && http_run(&service, listener, error);
    service_close(&service);
    return served;
}

int main(int argc G_GNUC_UNUSED, char **argv)
{
    g_auto(cli_t) cli = {0};
    g_autoptr(GError) error = NULL;
    const char *address = DEFAULT_LISTEN;
    int status;

    if (!cli_parse(&cli, &tool, (struct cli_group[]){{options, &address}, {0}}, argv, &status))
        return status;
    return serve(&cli, address, &error) ? EX_OK : cli_fail(&cli, error);
}
