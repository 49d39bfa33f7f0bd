/* The routes that change the messages that a filter selects. */
#include "serve/api.h"

#include "base/log.h"
#include "ctl/cancel.h"

#include <microhttpd.h>

#define FIELD(name) offsetof(struct request, name)

typedef struct request {
    struct filter filter;
    bool all;
    GPtrArray *seq_texts;
    const char *after;
    int64_t priority;
    bool running;
    struct wait_slot slot;

    struct cli cli;
    struct change change;
    struct walk walk;
} request_t;

static void request_clear(struct request *request)
{
    g_clear_pointer(&request->walk.seqs, g_array_unref);
    walk_clear(&request->walk);
    wait_slot_clear(&request->slot);
    filter_clear(&request->filter);
    cli_clear(&request->cli);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(request_t, request_clear)

static const struct cli_option change_options[] = {
    {"all", 0, CLI_FLAG, FIELD(all), NULL, NULL},
    {"dry-run", 0, CLI_FLAG, FIELD(change.dry_run), NULL, NULL},
    {"seq", 0, CLI_LIST, FIELD(seq_texts), "SEQ", NULL},
    {"after", 0, CLI_TEXT, FIELD(after), "SEQ", NULL},
    {0},
};

static const struct cli_option revival_options[] = {
    {"spread", 0, CLI_DURATION, FIELD(change.spread_ms), "D", NULL},
    {"priority", 0, CLI_INTEGER, FIELD(priority), "N", NULL},
    {0},
};

static const struct cli_option cancel_options[] = {
    {"running", 0, CLI_FLAG, FIELD(running), NULL, NULL},
    {"timeout", 0, CLI_DURATION, FIELD(slot.timeout_ms), "D", NULL},
    {0},
};

/* `own` are the options of this route alone, or NULL. */
static bool read_request(const struct call *call, struct request *request,
                         const struct cli_option *own, GError **error)
{
    struct filter *filter = &request->filter;
    struct change *change = &request->change;
    const struct cli_group groups[] = {
        {filter_options, filter}, {change_options, request}, {own, request}, {0}};

    request->walk = call_walk(call, filter);
    if (!call_read_query(call, &request->cli, groups, error) ||
        !filter_prepare(filter, change_states(change->kind), error) ||
        (change_is_removal(change->kind) && !filter_check_removal(filter, error)) ||
        (request->after && !call_read_seq(request->after, &request->walk.after, error)))
        return false;
    if (!request->all && !request->seq_texts && !filter_is_given(filter))
        return error_set(error, INBOX_ERROR_USAGE, "say which: a filter, seq=N or all=true");
    if (request->seq_texts && !(request->walk.seqs = call_read_seqs(request->seq_texts, error)))
        return false;
    change->priority = cli_given(&request->cli, "priority") ? &request->priority : NULL;
    return call_check_inbox(call, error);
}

static bool apply(const struct call *call, struct request *request, const char *event,
                  GError **error)
{
    if (!change_apply(&request->change, &request->walk, error))
        return false;
    if (!request->change.dry_run)
        log_info(event, "%s: %" G_GINT64_FORMAT " %s", call->inbox, request->change.changed, event);
    return true;
}

static void append_count(GString *body, const char *name, int64_t count)
{
    if (count)
        g_string_append_printf(body, ",\"%s\":%" G_GINT64_FORMAT, name, count);
}

/* All of the answer but its end, after which a route may add members of its own. */
static GString *open_answer(const struct call *call, const struct request *request)
{
    const struct change *change = &request->change;
    GString *body = call->exchange->body;
    bool complete = request->walk.exhausted || walk_is_full(&request->walk);

    g_string_append_printf(body, "{\"changed\":%" G_GINT64_FORMAT ",\"invalid\":%" G_GINT64_FORMAT,
                           change->changed, change->invalid);
    append_count(body, "conflicts", change->conflicts);
    append_count(body, "without_payload", change->stripped);
    append_count(body, "running", change->running);
    append_count(body, "next", complete ? 0 : request->walk.after);
    g_string_append_printf(body, ",\"complete\":%s", complete ? "true" : "false");
    return body;
}

bool api_retry(const struct call *call, GError **error)
{
    g_auto(request_t) request = {.filter.of_death = true, .change.kind = CHANGE_RETRY};

    return read_request(call, &request, revival_options, error) &&
           apply(call, &request, "retried", error) &&
           g_string_append(open_answer(call, &request), "}\n");
}

bool api_purge(const struct call *call, GError **error)
{
    g_auto(request_t) request = {.filter.of_death = true, .change.kind = CHANGE_PURGE};

    return read_request(call, &request, NULL, error) && apply(call, &request, "purged", error) &&
           g_string_append(open_answer(call, &request), "}\n");
}

bool api_replay(const struct call *call, GError **error)
{
    g_auto(request_t) request = {.change.kind = CHANGE_REPLAY};

    return read_request(call, &request, revival_options, error) &&
           apply(call, &request, "replayed", error) &&
           g_string_append(open_answer(call, &request), ",\"note\":\"" CHANGE_REPLAY_NOTE "\"}\n");
}

bool api_cancel(const struct call *call, GError **error)
{
    g_autoptr(GArray) stopping = g_array_new(false, false, sizeof(int64_t));
    g_auto(request_t) request = {.slot = WAIT_SLOT_INIT,
                                 .change = {CHANGE_CANCEL, .stopping = stopping}};
    g_autoptr(GError) cause = NULL;
    int64_t too_late = 0;

    if (!read_request(call, &request, cancel_options, error) ||
        (request.running && !wait_slot_take(&request.slot, call, error)))
        return false;
    request.change.kind = request.running ? CHANGE_STOP : CHANGE_CANCEL;
    if (!apply(call, &request, "cancelled", error))
        return false;
    if (stopping->len && !cancel_await(call->store, call->inbox, stopping, request.slot.timeout_ms,
                                       &too_late, &cause)) {
        if (!error_is(cause, INBOX_ERROR_NOT_FOUND))
            return error_pass(error, &cause);
        exchange_refuse(call->exchange, MHD_HTTP_GATEWAY_TIMEOUT, cause->message);
        return true;
    }
    append_count(open_answer(call, &request), "too_late", too_late);
    return g_string_append(call->exchange->body, "}\n");
}
