#include "ingest/quarantine.h"

#include "base/scan.h"
#include "base/text.h"
#include "ingest/headers.h"
#include "message/envelope.h"

#define ID_PREFIX "invalid-"
#define MAX_CAUSE_BYTES 4000
#define MAX_CLAIMED_ID (64 * KIB)
#define MAX_GIVEN_HEADERS (MESSAGE_MAX_HEADERS / 2) /* leaves room for an escaped claimed id */

static const char *const format_names[] = {"envelope", "raw", "cloudevents", "masstransit"};

char *quarantine_describe(struct origin origin, const char *cause)
{
    g_autofree char *text = origin.file ? g_strdup_printf("%s:%" G_GINT64_FORMAT ": %s",
                                                          origin.file, origin.line, cause)
                                        : g_strdup(cause);

    return g_utf8_make_valid(text, (gssize)MIN(strlen(text), MAX_CAUSE_BYTES));
}

/*
 * For an input from a file, the id is a hash, so that reading the file twice gives one dead letter.
 * For a delivery it is random, since each delivery needs its own dead letter.
 */
static const char *make_id(struct span input, struct origin origin, GStringChunk *arena)
{
    g_autofree char *unique =
        origin.file
            ? g_compute_checksum_for_data(G_CHECKSUM_SHA256, (guchar *)input.data, input.length)
            : g_uuid_string_random();
    g_autofree char *id = g_strconcat(ID_PREFIX, unique, NULL);

    return g_string_chunk_insert(arena, id);
}

static void add_headers(struct message *message, const char *format, GStringChunk *arena)
{
    g_autoptr(GString) added = g_string_new("{");

    if (message->id) {
        g_string_append(added, "\"" QUARANTINE_CLAIMED_ID "\":");
        text_append_json(added, span_of(message->id));
    }
    if (format)
        g_string_append_printf(added, "%s\"" QUARANTINE_INPUT_FORMAT "\":\"%s\"",
                               message->id ? "," : "", format);
    g_string_append_c(added, '}');
    message->headers = headers_join(message->headers, added->str, NULL, arena);
}

/* Remove a header, and return its text if it has any. */
static const char *take_header(struct message *letter, const char *name, GStringChunk *arena)
{
    struct span value;

    if (!letter->headers || !scan_member(span_of(letter->headers), name, &value))
        return NULL;
    letter->headers = headers_join(letter->headers, NULL, name, arena);
    return span_is(value, "\"\"") ? NULL : scan_text(value, arena, NULL);
}

void quarantine_add_objection(struct message *message, const char *cause, GStringChunk *arena)
{
    g_autofree char *text = quarantine_describe((struct origin){0}, cause);
    g_autoptr(GString) added = g_string_new("{\"" QUARANTINE_OBJECTION "\":");
    const char *others = headers_join(message->headers, NULL, QUARANTINE_OBJECTION, arena);

    text_append_json(added, span_of(text));
    message->headers = headers_join(others, g_string_append_c(added, '}')->str, NULL, arena);
}

const char *quarantine_take_objection(struct message *message, GStringChunk *arena)
{
    return take_header(message, QUARANTINE_OBJECTION, arena);
}

/* Drop a member that is too long to keep. True if it did. */
static bool drop_if_longer(const char **member, size_t limit)
{
    if (!*member || strlen(*member) <= limit)
        return false;
    *member = NULL;
    return true;
}

/*
 * Turn `message` into a dead letter. Its payload becomes the whole input if `whole` is set, if the
 * message has no payload, or if its id or headers are too long to keep.
 */
static void make_letter(struct message *message, struct span input, enum input_format format,
                        struct origin origin, bool whole, GStringChunk *arena)
{
    const char *objection = quarantine_take_objection(message, arena);

    whole |= message->payload_kind == PAYLOAD_NONE;
    whole |= drop_if_longer(&message->id, MAX_CLAIMED_ID);
    whole |= drop_if_longer(&message->headers, MAX_GIVEN_HEADERS);
    if (whole) {
        message_set_body(message, input, arena);
        message->content_type = NULL;
    }
    add_headers(message, whole ? format_names[format] : NULL, arena);
    if (objection)
        quarantine_add_objection(message, objection, arena);
    message->id = make_id(input, origin, arena);
    message_drop_unfit(message);
}

/* If the input is an invalid dead letter from a listing, set `message` to that dead letter. */
static bool keep_letter(struct message *message, struct span input, GStringChunk *arena)
{
    struct message letter;

    if (!memmem(input.data, input.length, ID_PREFIX, strlen(ID_PREFIX)) ||
        !envelope_parse(input, arena, &letter, NULL, NULL) ||
        !quarantine_is_letter(&letter, input) || !message_check(&letter, NULL))
        return false;
    *message = letter;
    return true;
}

void quarantine_input(struct arrival *arrival, struct span input, enum input_format format,
                      struct origin origin, const char *cause, GStringChunk *arena)
{
    g_autofree char *fault = quarantine_describe(origin, cause);

    if (format != FORMAT_ENVELOPE || !keep_letter(&arrival->message, input, arena))
        make_letter(&arrival->message, input, format, origin, origin.file != NULL, arena);
    arrival->fault = g_string_chunk_insert(arena, fault);
}

void quarantine_body(struct arrival *arrival, struct origin origin, const char *cause,
                     GStringChunk *arena)
{
    g_autofree char *fault = quarantine_describe(origin, cause);
    g_autoptr(GString) envelope = g_string_new(NULL);

    envelope_append(envelope, &arrival->message);
    make_letter(&arrival->message, scan_trim(span_of_string(envelope)), FORMAT_ENVELOPE, origin,
                false, arena);
    arrival->fault = g_string_chunk_insert(arena, fault);
}

void quarantine_message(struct arrival *arrival, struct origin origin, const char *cause,
                        GStringChunk *arena)
{
    g_autoptr(GString) envelope = g_string_new(NULL);

    envelope_append(envelope, &arrival->message);
    arrival->message = (struct message){0};
    quarantine_input(arrival, scan_trim(span_of_string(envelope)), FORMAT_ENVELOPE, origin, cause,
                     arena);
}

bool quarantine_is_letter(const struct message *message, struct span envelope)
{
    struct span reason;

    return message->id && g_str_has_prefix(message->id, ID_PREFIX) &&
           message->payload_kind != PAYLOAD_NONE && scan_member(envelope, "reason", &reason) &&
           span_is(reason, "\"invalid\"");
}

bool quarantine_undo(struct message *letter, enum input_format *format, GStringChunk *arena)
{
    const char *name = take_header(letter, QUARANTINE_INPUT_FORMAT, arena);

    letter->id = take_header(letter, QUARANTINE_CLAIMED_ID, arena);
    for (size_t i = 0; i < G_N_ELEMENTS(format_names); i++) {
        if (g_strcmp0(name, format_names[i]) == 0)
            *format = (enum input_format)i;
    }
    return name;
}
