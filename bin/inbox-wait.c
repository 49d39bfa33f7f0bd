#include "base/log.h"
#include "cli/table.h"
#include "select/command.h"
#include "wait/wait.h"

#include <sysexits.h>

#define FIELD(name) offsetof(struct settings, name)

struct settings {
    int64_t timeout_ms;
    bool unfinished;
};

static const struct cli_option options[] = {
    {"timeout", 0, CLI_DURATION, FIELD(timeout_ms), "D",
     "Give up after this long and exit 75; 0 checks once (default: no limit)"},
    {"unfinished", 0, CLI_FLAG, FIELD(unfinished), NULL,
     "Select only messages that have not ended yet; needs no filter"},
    {0},
};

static const struct cli_tool tool = {
    .name = "inbox-wait",
    .summary = "wait for messages to end, and print them with their results",
    .usage = "inbox-wait [--timeout D] -           # the receipts or envelopes on stdin\n"
             "inbox-wait [--timeout D] FILTER...   # exit 0 if all are done, and 1 if not\n",
    .examples = "# Submit a job, and print the result that its handler gives.\n"
                "echo '{\"id\":\"job-1\",\"payload\":{\"n\":21}}' |\n"
                "    inbox-ingest --print receipts | inbox-wait - | jq .result\n"
                "# Its worker, whose handler gives the result in a verdict.\n"
                "inbox-process --verdict-fd 1 -- jq -c '{result: (.payload.n * 2)}'\n"
                "# Wait by a filter.\n"
                "inbox-wait --id job-1 --timeout 30s\n"
                "inbox-wait --correlation-id import-7   # all its parts, in any inbox\n"
                "inbox-wait -i orders --unfinished      # all waiting or running messages\n",
    .uses_store = true,
};

static bool print_envelope(void *line, const struct listing *listing)
{
    listing_append(g_string_truncate(line, 0), listing);
    json_line_print(line);
    return cli_flush();
}

/* INBOX_NAME must not hide a message that stdin names, or a part that was sent to another inbox. */
static const char *inbox_of(const struct cli *cli, const struct waiting *waiting)
{
    bool spans_inboxes = waiting->from_stdin || waiting->filter->correlation_ids;

    return spans_inboxes && !cli_given(cli, "inbox") ? NULL : cli->inbox;
}

static bool prepare(const struct cli *cli, const struct settings *settings, struct filter *filter,
                    struct waiting *waiting, GError **error)
{
    if (!command_allows(cli, "inbox-wait", "FILTER timeout unfinished", error))
        return false;
    waiting->from_stdin = *cli->operands;
    if (!waiting->from_stdin && !settings->unfinished && !filter_is_given(filter))
        return error_set(error, INBOX_ERROR_USAGE,
                         "say what to wait for: - for the receipts or envelopes on stdin, a filter "
                         "such as --id, or --unfinished for all messages that have not ended yet");
    waiting->filter = filter;
    waiting->inbox = inbox_of(cli, waiting);
    waiting->timeout_ms = settings->timeout_ms;
    return wait_prepare_filter(filter, settings->unfinished, error);
}

static int report(const struct waiting *waiting)
{
    static const struct {
        const char *event;
        int status;
    } ends[] = {
        [WAIT_ALL_DONE] = {NULL, EX_OK},       [WAIT_NOT_DONE] = {"not_done", 1},
        [WAIT_NOTHING] = {"nothing_found", 1}, [WAIT_TIMED_OUT] = {"timed_out", EX_TEMPFAIL},
        [WAIT_STOPPED] = {NULL, EX_IOERR}, /* stdout has failed, which cli_finish() reports */
    };

    if (ends[waiting->end].event)
        log_error(ends[waiting->end].event, "%s", waiting->note);
    return ends[waiting->end].status;
}

int main(int argc G_GNUC_UNUSED, char **argv)
{
    g_auto(cli_t) cli = {0};
    g_auto(filter_t) filter = {0};
    g_autoptr(store_t) store = NULL;
    g_autoptr(GString) line = g_string_new(NULL);
    g_auto(waiting_t) waiting = {.sink = print_envelope, .data = line};
    g_autoptr(GError) error = NULL;
    struct settings settings = {.timeout_ms = WAIT_FOR_EVER};
    const struct cli_group groups[] = {{options, &settings}, {filter_options, &filter}, {0}};
    int status;

    if (!cli_parse(&cli, &tool, groups, argv, &status))
        return status;
    store = store_new_reader(cli.db);
    waiting.store = store;
    if (!prepare(&cli, &settings, &filter, &waiting, &error) || !wait_run(&waiting, &error))
        return cli_finish(cli_fail(&cli, error));
    return cli_finish(report(&waiting));
}
