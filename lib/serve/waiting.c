/* The route that waits for messages to end. */
#include "serve/api.h"

#include "wait/wait.h"

#include <microhttpd.h>

#define MOST_BYTES (4 * MIB)

#define FIELD(name) offsetof(struct parameters, name)

struct parameters {
    int64_t timeout_ms;
    bool unfinished;
    GPtrArray *seqs;
};

static const struct cli_option options[] = {
    {"timeout", 0, CLI_DURATION, FIELD(timeout_ms), "D", NULL},
    {"unfinished", 0, CLI_FLAG, FIELD(unfinished), NULL, NULL},
    {"seq", 0, CLI_LIST, FIELD(seqs), "SEQ", NULL},
    {0},
};

struct answer {
    GString *body;
    int64_t listed;
};

/* A message that does not fit in the answer is only counted. */
static bool append_message(void *data, const struct listing *listing)
{
    struct answer *answer = data;

    if (answer->body->len < MOST_BYTES)
        listing_append(g_string_append(answer->body, answer->listed++ ? "," : ""), listing);
    return true;
}

static void finish_answer(const struct call *call, const struct waiting *waiting,
                          const struct answer *answer)
{
    const struct wait_counts *counts = &waiting->counts;

    if (waiting->end == WAIT_NOTHING)
        exchange_refuse(call->exchange, MHD_HTTP_NOT_FOUND, waiting->note);
    else if (waiting->end == WAIT_TIMED_OUT)
        exchange_refuse(call->exchange, MHD_HTTP_GATEWAY_TIMEOUT, waiting->note);
    else if (waiting->end == WAIT_STOPPED)
        exchange_refuse(call->exchange, MHD_HTTP_SERVICE_UNAVAILABLE, waiting->note);
    else
        g_string_append_printf(answer->body,
                               "],\"selected\":%" G_GINT64_FORMAT ",\"done\":%" G_GINT64_FORMAT
                               ",\"unlisted\":%" G_GINT64_FORMAT "}\n",
                               counts->selected, counts->done, counts->selected - answer->listed);
}

bool api_wait(const struct call *call, GError **error)
{
    g_auto(cli_t) cli = {0};
    g_auto(filter_t) filter = {0};
    g_autoptr(GArray) seqs = NULL;
    struct parameters given = {.timeout_ms = CALL_DEFAULT_TIMEOUT_MS};
    const struct cli_group groups[] = {{filter_options, &filter}, {options, &given}, {0}};
    struct answer answer = {.body = call->exchange->body};
    g_auto(waiting_t) waiting = {call->store,
                                 &filter,
                                 call->inbox,
                                 .stop_fd = &call->exchange->fd,
                                 .sink = append_message,
                                 .data = &answer};

    if (!call_read_query(call, &cli, groups, error) ||
        !call_check_timeout(given.timeout_ms, error) ||
        !wait_prepare_filter(&filter, given.unfinished, error))
        return false;
    if (!given.unfinished && !given.seqs && !filter_is_given(&filter))
        return error_set(error, INBOX_ERROR_USAGE,
                         "no messages are selected: give a filter, seq=N or unfinished=true");
    if (given.seqs && !(seqs = call_read_seqs(given.seqs, error)))
        return false;
    waiting.seqs = seqs;
    waiting.timeout_ms = given.timeout_ms;
    g_string_append(answer.body, "{\"messages\":[");
    if (!call_check_inbox(call, error) || !wait_run(&waiting, error))
        return false;
    finish_answer(call, &waiting, &answer);
    return true;
}
