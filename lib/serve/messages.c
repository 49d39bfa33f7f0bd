/* The routes that list messages, and the groups of dead letters. */
#include "serve/api.h"

#include "base/text.h"
#include "cli/table.h"
#include "dlq/groups.h"
#include "serve/choice.h"

#define DEFAULT_LIMIT 100
#define MAX_LIMIT 1000
#define PAGE_BYTES MIB /* bounds memory: every store and every client may hold a page */
#define ERROR_WIDTH 200

static const struct cli_option brief_option[] = {
    {"brief", 0, CLI_FLAG, 0, NULL, NULL},
    {0},
};

static void append_flag(GString *out, const char *name, bool flag)
{
    g_string_append_printf(out, ",\"%s\":%s", name, flag ? "true" : "false");
}

/* What a list shows of a message. Its size does not depend on the payload or the errors. */
static void append_brief(GString *out, const struct listing *listing)
{
    const struct message *message = &listing->message;
    g_autoptr(GStringChunk) arena = g_string_chunk_new(1024);
    const char *error = listing_last_error(listing, arena);
    g_autofree char *gist = error ? gist_format(error, ERROR_WIDTH) : NULL;

    g_string_append_printf(out, "{\"seq\":%" G_GINT64_FORMAT ",\"attempt\":%d", message->seq,
                           message->attempt);
    text_append_member(out, "inbox", message->inbox);
    text_append_member(out, "tenant", message->tenant);
    text_append_member(out, "id", message->id);
    text_append_member(out, "claimed_id", listing->claimed_id);
    text_append_member(out, "type", message->type);
    text_append_member(out, "key", message->key);
    text_append_member(out, "state", listing_state_names[listing->state]);
    text_append_member(out, "reason", listing->reason);
    text_append_member(out, "error", gist);
    if (listing->state == LISTING_DEAD)
        g_string_append_printf(out, ",\"group\":\"%s\"", group_of(listing, error).text);
    time_append_member(out, "accepted_at", message->accepted_at_us);
    time_append_member(out, "at", listing->at_us);
    append_flag(out, "holds_key", listing->holds_key);
    append_flag(out, "has_payload", !listing->is_stripped);
    g_string_append_c(out, '}');
}

/* Append the seq to continue after, and the share of all seqs that has been searched. */
static void append_next(GString *body, const struct walk *walk)
{
    const struct extent *extent = &walk->extent;

    if (walk->exhausted)
        g_string_append(body, ",\"next\":null");
    else
        g_string_append_printf(
            body, ",\"next\":%" G_GINT64_FORMAT ",\"searched\":%.4f", walk->after,
            (double)(walk->after - extent->first + 1) / (double)(extent->last - extent->first + 1));
}

static bool append_messages(GString *body, struct walk *walk, bool brief, GError **error)
{
    g_autoptr(GError) cause = NULL;
    const char *comma = "";

    walk->payloads = !brief;
    walk->errors = brief ? 1 : FIND_ALL_ERRORS;
    walk->page_bytes = PAGE_BYTES / 4;
    g_string_append(body, "{\"messages\":[");
    while (body->len < PAGE_BYTES && walk_next(walk, &cause)) {
        for (guint i = 0; i < walk->page.listings->len; i++, comma = ",")
            (brief ? append_brief : listing_append)(g_string_append(body, comma),
                                                    page_at(&walk->page, i));
    }
    if (cause)
        return error_pass(error, &cause);
    append_next(g_string_append_c(body, ']'), walk);
    return g_string_append(body, "}\n");
}

bool api_messages(const struct call *call, GError **error)
{
    g_auto(choice_t) choice = {.filter.limit = DEFAULT_LIMIT};
    bool brief = false;

    if (!choice_read(&choice, call, (struct cli_group[]){{brief_option, &brief}, {0}}, error) ||
        !filter_prepare(&choice.filter, FILTER_ANY_STATE, error))
        return false;
    if (choice.filter.limit > MAX_LIMIT)
        return error_set(error, INBOX_ERROR_USAGE, "limit must be %d or less", MAX_LIMIT);
    return choice_begin_walk(&choice, call, error) &&
           append_messages(call->exchange->body, &choice.walk, brief, error);
}

bool api_groups(const struct call *call, GError **error)
{
    g_auto(choice_t) choice = {.filter.of_death = true, .walk.page_bytes = PAGE_BYTES};
    g_autoptr(GPtrArray) groups = NULL;
    GString *body = call->exchange->body;
    int64_t others;

    if (!choice_read(&choice, call, (struct cli_group[]){{0}}, error) ||
        !filter_prepare(&choice.filter, FILTER_STATE(LISTING_DEAD), error) ||
        !choice_begin_walk(&choice, call, error) ||
        !(groups = groups_read(&choice.walk, &others, error)))
        return false;
    g_string_append(body, "{\"groups\":[");
    for (guint i = 0; i < groups->len; i++)
        group_append_json(g_string_append(body, i ? "," : ""), groups->pdata[i]);
    g_string_append_printf(body, "],\"others\":%" G_GINT64_FORMAT, others);
    append_next(body, &choice.walk);
    return g_string_append(body, "}\n");
}
