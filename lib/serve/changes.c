/* The routes that change the messages that a filter selects. */
#include "serve/api.h"

#include "base/text.h"
#include "cli/table.h"
#include "ctl/cancel.h"
#include "ctl/wake.h"
#include "dlq/groups.h"
#include "serve/choice.h"

#include <microhttpd.h>

#define FIELD(name) offsetof(struct request, name)

typedef struct request {
    struct choice choice;
    bool all;
    bool list;
    int64_t priority;
    bool running;
    struct wait_slot slot;
    GPtrArray *holds;

    struct change change;
    GArray *listed;        /* with `list`: the seqs that would be changed */
    int64_t last_death_us; /* when the last of the listed messages became a dead letter */
    GString *shared_error; /* their merged error, if the filter names one group */
} request_t;

static void request_clear(struct request *request)
{
    g_clear_pointer(&request->listed, g_array_unref);
    if (request->shared_error)
        g_string_free(request->shared_error, true);
    wait_slot_clear(&request->slot);
    choice_clear(&request->choice);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(request_t, request_clear)

static const struct cli_option change_options[] = {
    {"all", 0, CLI_FLAG, FIELD(all), NULL, NULL},
    {"dry-run", 0, CLI_FLAG, FIELD(change.dry_run), NULL, NULL},
    {"list", 0, CLI_FLAG, FIELD(list), NULL, NULL},
    {0},
};

static const struct cli_option rerun_options[] = {
    {"spread", 0, CLI_DURATION, FIELD(change.spread_ms), "D", NULL},
    {"priority", 0, CLI_INTEGER, FIELD(priority), "N", NULL},
    {0},
};

static const struct cli_option cancel_options[] = {
    {"running", 0, CLI_FLAG, FIELD(running), NULL, NULL},
    {"timeout", 0, CLI_DURATION, FIELD(slot.timeout_ms), "D", NULL},
    {0},
};

static const struct cli_option wake_options[] = {
    {"hold", 0, CLI_LIST, FIELD(holds), "SCOPE", NULL},
    {0},
};

static bool selects_messages(const struct request *request)
{
    return request->all || request->choice.seq_texts || filter_is_given(&request->choice.filter);
}

/* `own` are the options of this route alone, or NULL. */
static bool read_request(const struct call *call, struct request *request,
                         const struct cli_option *own, GError **error)
{
    const struct cli_group groups[] = {{change_options, request}, {own, request}, {0}};

    if (!choice_read(&request->choice, call, groups, error))
        return false;
    if (!selects_messages(request) && !request->holds)
        return error_set(error, INBOX_ERROR_USAGE,
                         "no messages are selected: give a filter, seq=N or all=true");
    if (request->list && !request->change.dry_run)
        return error_set(error, INBOX_ERROR_USAGE, "list needs dry_run=true");
    if (request->list)
        request->listed = g_array_new(false, false, sizeof(int64_t));
    return true;
}

static void merge_error(struct request *request, const struct listing *letter)
{
    g_autoptr(GStringChunk) arena = g_string_chunk_new(1024);
    const char *error = listing_last_error(letter, arena);

    if (error && request->shared_error)
        group_merge_error(request->shared_error, error);
    else if (error)
        request->shared_error = g_string_new(error);
}

static bool list_page(void *data, const struct walk *walk, G_GNUC_UNUSED GError **error)
{
    struct request *request = data;

    for (guint i = 0; i < walk->page.listings->len; i++) {
        const struct listing *listing = page_at(&walk->page, i);

        g_array_append_val(request->listed, listing->message.seq);
        if (walk->filter->of_death)
            request->last_death_us = MAX(request->last_death_us, listing->at_us);
        if (walk->filter->groups && walk->filter->groups->len == 1)
            merge_error(request, listing);
    }
    return true;
}

static bool apply(const struct call *call, struct request *request, const char *event,
                  GError **error)
{
    struct choice *choice = &request->choice;
    struct change *change = &request->change;

    change->priority = cli_given(&choice->cli, "priority") ? &request->priority : NULL;
    change->observe = request->list ? list_page : NULL;
    change->observer_data = request;
    if (!filter_prepare(&choice->filter, change_states(change->kind), error) ||
        (change_is_removal(change->kind) && !filter_check_removal(&choice->filter, error)) ||
        !choice_begin_walk(choice, call, error) || !change_apply(change, &choice->walk, error))
        return false;
    if (!change->dry_run)
        log_info(event, "%s: %" G_GINT64_FORMAT " %s", call->inbox, change->changed, event);
    return true;
}

static void append_count(GString *body, const char *name, int64_t count)
{
    if (count)
        g_string_append_printf(body, ",\"%s\":%" G_GINT64_FORMAT, name, count);
}

/* A client that sends `seqs` and `until` back changes only what this dry run found. */
static void append_list(GString *body, const struct request *request)
{
    g_string_append(body, ",\"seqs\":[");
    for (guint i = 0; i < request->listed->len; i++)
        text_append_integer(g_string_append(body, i ? "," : ""),
                            g_array_index(request->listed, int64_t, i));
    g_string_append_c(body, ']');
    if (request->last_death_us)
        time_append_member(body, "until", request->last_death_us + 1);
    if (request->shared_error) {
        g_autofree char *gist = gist_format(request->shared_error->str, GROUP_ERROR_WIDTH);

        text_append_member(body, "error", gist);
    }
}

static void append_progress(GString *body, const struct request *request, bool is_full)
{
    const struct walk *walk = &request->choice.walk;
    bool complete = walk->exhausted || is_full;

    if (request->list)
        append_list(body, request);
    append_count(body, "next", complete ? 0 : walk->after);
    g_string_append_printf(body, ",\"complete\":%s", complete ? "true" : "false");
}

/* Append the answer without its closing brace, so that a route may add members of its own. */
static GString *open_answer(const struct call *call, const struct request *request)
{
    const struct change *change = &request->change;
    GString *body = call->exchange->body;

    g_string_append_printf(body, "{\"changed\":%" G_GINT64_FORMAT ",\"invalid\":%" G_GINT64_FORMAT,
                           change->changed, change->invalid);
    append_count(body, "conflicts", change->conflicts);
    append_count(body, "without_payload", change->stripped);
    append_count(body, "running", change->running);
    append_progress(body, request, walk_is_full(&request->choice.walk));
    return body;
}

bool api_retry(const struct call *call, GError **error)
{
    g_auto(request_t) request = {.choice.filter.of_death = true, .change.kind = CHANGE_RETRY};

    return read_request(call, &request, rerun_options, error) &&
           apply(call, &request, "retried", error) &&
           g_string_append(open_answer(call, &request), "}\n");
}

bool api_purge(const struct call *call, GError **error)
{
    g_auto(request_t) request = {.choice.filter.of_death = true, .change.kind = CHANGE_PURGE};

    return read_request(call, &request, NULL, error) && apply(call, &request, "purged", error) &&
           g_string_append(open_answer(call, &request), "}\n");
}

bool api_replay(const struct call *call, GError **error)
{
    g_auto(request_t) request = {.change.kind = CHANGE_REPLAY};

    return read_request(call, &request, rerun_options, error) &&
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
    if (!request.running && cli_given(&request.choice.cli, "timeout"))
        return error_set(
            error, INBOX_ERROR_USAGE,
            "timeout needs running=true, since a cancel waits only for running handlers");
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

static void append_woken(GString *body, const struct request *request, const struct waking *waking)
{
    g_string_append_printf(body, "{\"changed\":%" G_GINT64_FORMAT ",\"holds\":[", waking->woken);
    for (guint i = 0; i < waking->scopes->len; i++)
        text_append_json(g_string_append(body, i ? "," : ""), span_of(waking->scopes->pdata[i]));
    append_progress(g_string_append_c(body, ']'), request, waking->room == 0);
    g_string_append(body, "}\n");
}

bool api_wake(const struct call *call, GError **error)
{
    g_auto(request_t) request = {0};
    g_autoptr(GPtrArray) scopes = g_ptr_array_new_with_free_func(g_free);
    struct choice *choice = &request.choice;
    struct waking waking;

    if (!read_request(call, &request, wake_options, error))
        return false;
    waking =
        (struct waking){request.change.dry_run, request.holds, request.listed, .scopes = scopes};
    if (!selects_messages(&request))
        choice->walk.seqs = g_array_new(false, false, sizeof(int64_t));
    if (!wake_prepare(&waking, &choice->filter, choice->seq_texts, error) ||
        !choice_begin_walk(choice, call, error) || !wake_apply(&waking, &choice->walk, error))
        return false;
    if (!waking.dry_run)
        log_info("woken", "%s: %" G_GINT64_FORMAT " woken, and %u holds ended", call->inbox,
                 waking.woken, scopes->len);
    append_woken(call->exchange->body, &request, &waking);
    return true;
}
