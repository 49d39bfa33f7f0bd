#include "dlq/show.h"

#include "base/scan.h"
#include "base/text.h"
#include "cli/table.h"

#include <stdio.h>

#define MAX_CONFLICTS 20
#define CONFLICTS_WIDTH 200
#define RULE "\n---\n\n"

static void append_field(GString *out, const char *name, const char *text)
{
    if (!text)
        return;
    g_string_append_printf(out, "%-15s ", name);
    text_append_printable(out, span_of(text));
    g_string_append_c(out, '\n');
}

static void append_number(GString *out, const char *name, int64_t number)
{
    g_string_append_printf(out, "%-15s %" G_GINT64_FORMAT "\n", name, number);
}

static void append_time(GString *out, const char *name, int64_t us, int64_t now_us)
{
    g_autofree char *age = age_format(ABS(now_us - us) / 1000);

    if (!us)
        return;
    g_string_append_printf(out, "%-15s ", name);
    time_append(out, us);
    g_string_append_printf(out, us > now_us ? " (in %s)\n" : " (%s ago)\n", age);
}

static void append_indented(GString *out, struct span text)
{
    const char *end = text.data + text.length;

    for (const char *at = text.data; at < end;) {
        const char *newline = memchr(at, '\n', (size_t)(end - at));
        const char *line_end = newline ? newline : end;

        g_string_append(out, "    ");
        text_append_printable(out, span_between(at, line_end));
        g_string_append_c(out, '\n');
        at = line_end + 1;
    }
}

static void append_payload(GString *out, const char *title, enum payload_kind kind,
                           struct span payload)
{
    if (kind == PAYLOAD_NONE)
        return;
    g_string_append_printf(out, "\n%s (%s, %zu bytes)\n", title,
                           kind == PAYLOAD_JSON   ? "JSON"
                           : kind == PAYLOAD_TEXT ? "text"
                                                  : "binary",
                           payload.length);
    append_indented(out, payload);
}

static const char *member_text(struct span object, const char *name, GStringChunk *arena)
{
    struct span value;
    const char *text = scan_member(object, name, &value) ? scan_text(value, arena, NULL) : NULL;

    return text ? text : "";
}

static void append_errors(GString *out, const char *errors, GStringChunk *arena)
{
    struct scan scan;
    struct span entry;

    if (!errors || !scan_open(&scan, span_of(errors), '['))
        return;
    while (scan_next(&scan, NULL, &entry)) {
        g_string_append_printf(out, "\nerror of attempt %s, at %s\n",
                               member_text(entry, "attempt", arena),
                               member_text(entry, "at", arena));
        append_indented(out, span_of(member_text(entry, "error", arena)));
    }
}

static const char *time_name(enum listing_state state)
{
    if (state < LISTING_DONE)
        return "due_at";
    return state == LISTING_DEAD ? "dead_at" : "done_at";
}

static void append_listing(GString *out, const struct listing *listing, int64_t now_us)
{
    g_autoptr(GStringChunk) arena = g_string_chunk_new(4096);
    const struct message *message = &listing->message;

    for (const struct message_field *field = message_fields; field->name; field++)
        append_field(out, field->name, *message_field(message, field));
    append_field(out, "version", message_version(message, arena));
    append_field(out, "inbox", message->inbox);
    append_number(out, "seq", message->seq);
    append_field(out, "state", listing_state_names[listing->state]);
    append_field(out, "reason", listing->reason);
    append_field(out, "claimed_id", listing->claimed_id);
    if (listing->holds_key)
        append_field(out, "holds_key",
                     "yes, it blocks its key until it is retried, purged or cancelled");
    append_number(out, "attempt", message->attempt);
    if (message->priority)
        append_number(out, "priority", message->priority);
    append_time(out, "accepted_at", message->accepted_at_us, now_us);
    if (message->supersede)
        append_field(out, "supersede", "true");
    append_time(out, "expires_at", message->expires_at_us, now_us);
    append_time(out, time_name(listing->state), listing->at_us, now_us);
    append_field(out, "headers", message->headers);
    append_payload(out, "payload", message->payload_kind, message->payload);
    append_payload(out, "first payload", listing->original_kind, listing->original);
    if (listing->result)
        append_payload(out, "result", PAYLOAD_JSON, span_of(listing->result));
    append_errors(out, listing->errors, arena);
}

struct showing {
    const char *id;
    bool shown;       /* something has been printed */
    bool shown_first; /* a message with this id, not a conflict for it, has been printed */
    struct table *conflicts;
    int64_t conflict_count;
};

static void add_conflict(struct showing *showing, const struct listing *letter, int64_t now_us)
{
    if (++showing->conflict_count > MAX_CONFLICTS)
        return;
    table_add_text(showing->conflicts, letter->message.id);
    table_add_text(showing->conflicts, letter->message.inbox);
    table_add_text(showing->conflicts, letter->message.tenant);
    table_add_text(showing->conflicts, letter->message.type);
    table_add_text(showing->conflicts, listing_state_names[letter->state]);
    table_add_age(showing->conflicts, (now_us - letter->message.accepted_at_us) / 1000);
}

/*
 * A conflict comes after the first message with its id. If that message was shown, the conflict
 * gets only a row in a table.
 */
static void show_one(struct showing *showing, const struct listing *listing, int64_t now_us)
{
    g_autoptr(GString) out = g_string_new(showing->shown ? RULE : "");

    if (showing->shown_first && g_strcmp0(listing->claimed_id, showing->id) == 0) {
        add_conflict(showing, listing, now_us);
        return;
    }
    append_listing(out, listing, now_us);
    fputs(out->str, stdout);
    showing->shown = true;
    showing->shown_first |= g_str_equal(listing->message.id, showing->id);
}

static void print_conflicts(const struct showing *showing)
{
    g_autoptr(GString) out = g_string_new(RULE);

    if (!showing->conflict_count)
        return;
    g_string_append(out, "Other messages came with this id, and were kept as conflicts:\n\n");
    table_append(out, showing->conflicts, CONFLICTS_WIDTH);
    if (showing->conflict_count > MAX_CONFLICTS)
        g_string_append_printf(out, "and %" G_GINT64_FORMAT " more\n",
                               showing->conflict_count - MAX_CONFLICTS);
    fputs(out->str, stdout);
}

bool show_print(struct selection *selection, const char *id, GError **error)
{
    g_autoptr(table_t) conflicts =
        table_new((const char *[]){"ID", "INBOX", "TENANT", "TYPE", "STATE", ">AGE", NULL});
    struct showing showing = {.id = id, .conflicts = conflicts};
    g_auto(walk_t) walk = {.payloads = true, .errors = FIND_ALL_ERRORS};
    g_autoptr(GError) cause = NULL;

    if (!selection_walk(selection, &walk, error))
        return false;
    while (walk_next(&walk, &cause)) {
        for (guint i = 0; i < walk.page.listings->len; i++)
            show_one(&showing, page_at(&walk.page, i), walk.extent.now_us);
    }
    print_conflicts(&showing);
    if (cause)
        return error_pass(error, &cause);
    return walk.count || error_set(error, INBOX_ERROR_NOT_FOUND, "there is no message '%s' in %s%s",
                                   id, selection->inbox ? "the inbox " : "any inbox",
                                   selection->inbox ? selection->inbox : "");
}
