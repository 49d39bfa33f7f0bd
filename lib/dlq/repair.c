#include "dlq/repair.h"

#include "base/scan.h"
#include "message/envelope.h"
#include "message/foreign.h"

/* The headers that inbox-ingest gives an invalid dead letter. */
#define CLAIMED_ID "inbox-claimed-id"
#define INPUT_FORMAT "inbox-input-format"
#define OBJECTION "inbox-objection"

static const char *header(const struct message *message, const char *name, GStringChunk *arena)
{
    struct span value;

    if (!message->headers || !scan_member(span_of(message->headers), name, &value))
        return NULL;
    return scan_text(value, arena, NULL);
}

/* Copy `object` without the members that have these names. Returns "" if no member is left. */
static GString *without(struct span object, const char *const *names)
{
    GString *kept = g_string_new(NULL);
    struct scan scan;
    struct span name;
    struct span value;

    scan_open(&scan, object, '{');
    while (scan_next(&scan, &name, &value)) {
        const char *const *match = names;

        while (*match && !scan_string_is(name, *match))
            match++;
        if (*match)
            continue;
        g_string_append_c(kept, kept->len ? ',' : '{');
        span_append(kept, span_between(name.data, value.data + value.length));
    }
    return kept->len ? g_string_append_c(kept, '}') : kept;
}

static const char *own_headers(const char *headers, GStringChunk *arena)
{
    static const char *const added[] = {CLAIMED_ID, INPUT_FORMAT, OBJECTION, NULL};
    g_autoptr(GString) kept = headers ? without(span_of(headers), added) : NULL;

    return kept && kept->len ? g_string_chunk_insert(arena, kept->str) : NULL;
}

/* Whole envelopes are compared, since a number may move from the payload to the id or a header. */
bool repair_numbers(const struct listing *letter, struct span line, struct message *edited,
                    GStringChunk *arena, struct rounding *rounding, GError **error)
{
    g_autoptr(GString) given = without(line, (const char *[]){"errors", "original_payload", NULL});
    g_autoptr(GString) stored = g_string_new(NULL);
    g_autoptr(GString) restored = g_string_new(NULL);
    struct span spare = letter->original_kind == PAYLOAD_JSON ? letter->original : (struct span){0};

    envelope_append(stored, &letter->message);
    if (!rounding_undo(span_of_string(given), span_of_string(stored), spare, restored, rounding,
                       error))
        return false;
    if (!rounding->count)
        return true;
    rounding->stored = span_keep(arena, rounding->stored);
    rounding->edited = span_keep(arena, rounding->edited);
    return envelope_parse(span_of_string(restored), arena, edited, NULL, error);
}

static bool parse_envelope(struct span text, GStringChunk *arena, struct message *message,
                           GError **error)
{
    return envelope_parse(text, arena, message, NULL, error) &&
           (message->payload_kind != PAYLOAD_NONE ||
            error_set(error, INBOX_ERROR_DATA, "no payload"));
}

/*
 * The parser for an input format. NULL if the dead letter's payload is a body, not a whole input.
 */
static foreign_parser *parser_of(const char *format)
{
    if (g_strcmp0(format, "envelope") == 0)
        return parse_envelope;
    if (g_strcmp0(format, "cloudevents") == 0)
        return foreign_parse_cloudevent;
    return g_strcmp0(format, "masstransit") == 0 ? foreign_parse_masstransit : NULL;
}

/*
 * Merge the parsed `input` into `edited`. For each member, an edit to the envelope wins over the
 * input, and the input wins over the dead letter.
 */
static void merge(struct message *edited, const struct message *letter, struct message *input)
{
    for (const struct message_field *field = message_fields; field->name; field++) {
        const char *outer = *message_field(edited, field);
        const char **inner = message_field(input, field);

        if (field->offset == offsetof(struct message, id) && !outer)
            continue;
        if (!*inner || g_strcmp0(outer, *message_field(letter, field)) != 0)
            *inner = outer;
    }
    if (edited->priority != letter->priority || !input->has_priority)
        input->priority = edited->priority;
    if (edited->has_ttl || edited->expires_at_us != letter->expires_at_us)
        message_copy_expiry(input, edited);
    if (edited->supersede != letter->supersede || !input->has_supersede)
        input->supersede = edited->supersede;
    *edited = *input;
}

static bool same_payload(const struct message *one, const struct message *other)
{
    g_autoptr(GString) first = g_string_new(NULL);
    g_autoptr(GString) second = g_string_new(NULL);

    if (one->payload_kind != PAYLOAD_JSON || other->payload_kind != PAYLOAD_JSON)
        return false;
    scan_append_compact(first, one->payload);
    scan_append_compact(second, other->payload);
    return g_string_equal(first, second);
}

/* Parse the payload as the corrected input, unless the operator has clearly put a body there. */
static bool unwrap(const struct message *letter, struct message *edited, foreign_parser *parse,
                   GStringChunk *arena, GError **error)
{
    g_autoptr(GError) cause = NULL;
    struct message input = {0};

    if (parse(edited->payload, arena, &input, &cause)) {
        merge(edited, letter, &input);
        return true;
    }
    if (edited->id && (parse != parse_envelope || input.payload_kind == PAYLOAD_NONE))
        return true;
    if (edited->payload_kind == PAYLOAD_JSON && !input.id && input.payload_kind == PAYLOAD_NONE &&
        !same_payload(letter, edited))
        return true;
    return error_set(error, INBOX_ERROR_DATA, "the input in its payload is still invalid: %s",
                     cause->message);
}

static bool repair_invalid(const struct message *letter, struct message *edited,
                           GStringChunk *arena, GError **error)
{
    const char *format = header(letter, INPUT_FORMAT, arena);
    foreign_parser *parse = parser_of(format);

    if (g_strcmp0(edited->id, letter->id) == 0)
        edited->id = NULL;
    edited->headers = own_headers(edited->headers, arena);
    if (format && edited->payload_kind == PAYLOAD_TEXT)
        message_set_body(edited, edited->payload, arena);
    if (parse && !unwrap(letter, edited, parse, arena, error))
        return false;
    if (!edited->id)
        edited->id = header(letter, CLAIMED_ID, arena);
    return edited->id ||
           error_set(error, INBOX_ERROR_DATA,
                     "the repaired message has no id of its own: set one, as in .id = \"evt_7\"");
}

bool repair_message(const struct listing *letter, struct message *edited, GStringChunk *arena,
                    GError **error)
{
    const struct message *stored = &letter->message;

    if (edited->payload_kind == PAYLOAD_NONE)
        return error_set(error, INBOX_ERROR_DATA, "no payload");
    if ((listing_is_invalid(letter) && !repair_invalid(stored, edited, arena, error)) ||
        !message_check(edited, error))
        return false;
    /* A repair is a retry, which clears the dead letter's expiry. Only a changed expiry is kept. */
    if (edited->expires_at_us == stored->expires_at_us)
        edited->expires_at_us = 0;
    return listing_is_invalid(letter) ||
           (g_str_equal(edited->id, stored->id) &&
            g_strcmp0(edited->tenant, stored->tenant) == 0) ||
           error_set(
               error, INBOX_ERROR_DATA,
               "the id and tenant of '%s' cannot change; only those of an invalid dead letter can",
               stored->id);
}
