#include "ingest/decode.h"

#include "base/scan.h"
#include "base/text.h"
#include "ingest/fault.h"
#include "ingest/headers.h"
#include "ingest/quarantine.h"
#include "message/envelope.h"
#include "message/foreign.h"
#include "transport/compressed.h"
#include "transport/gzip.h"

struct decoder {
    const struct settings *settings;
    GStringChunk *arena;
    struct message *message;
    GPtrArray *unknown;
};

static foreign_parser *parser_for(enum input_format format)
{
    if (format == FORMAT_CLOUDEVENTS)
        return foreign_parse_cloudevent;
    return format == FORMAT_MASSTRANSIT ? foreign_parse_masstransit : NULL;
}

static int count_payloads(struct span envelope)
{
    struct scan scan;
    struct span name;
    struct span value;
    int count = 0;

    for (scan_open(&scan, envelope, '{'); scan_next(&scan, &name, &value);) {
        if (scan_string_is(name, "payload_text") || scan_string_is(name, "payload_base64"))
            count += !span_is(value, "null");
        else
            count += scan_string_is(name, "payload");
    }
    return count;
}

static bool read_envelope(const struct decoder *decoder, struct span input, GError **error)
{
    struct message *message = decoder->message;
    struct span value;
    bool is_json;

    if (envelope_parse(input, decoder->arena, message, decoder->unknown, error))
        return true;
    is_json = scan_value(input, &value, NULL);
    if (is_json && value.data[0] == '{' && count_payloads(value) <= 1)
        return false;
    message->payload_kind = PAYLOAD_NONE;
    if (!is_json)
        return fault_label(error, FAULT_NOT_JSON);
    return fault_label(error, value.data[0] == '{' ? FAULT_OTHER : FAULT_NOT_ENVELOPE);
}

static bool read_raw(const struct decoder *decoder, struct span input, GError **error)
{
    struct span value;

    *decoder->message = (struct message){0};
    if (!scan_value(input, &value, error))
        return fault_label(error, FAULT_NOT_JSON);
    decoder->message->payload_kind = PAYLOAD_JSON;
    decoder->message->payload = message_keep_json(decoder->arena, value);
    return true;
}

static bool read_line(const struct decoder *decoder, struct span input, GError **error)
{
    bool is_text = text_is_utf8(input);

    *decoder->message = (struct message){.payload = span_keep(decoder->arena, input),
                                         .payload_kind = is_text ? PAYLOAD_TEXT : PAYLOAD_BYTES};
    if (is_text)
        return true;
    error_set(error, INBOX_ERROR_DATA, "the line is not UTF-8 (iconv converts other encodings)");
    return fault_label(error, FAULT_NOT_TEXT);
}

static bool read_as(const struct decoder *decoder, enum input_format format, struct span input,
                    GError **error)
{
    foreign_parser *parse = parser_for(format);

    if (parse)
        return parse(input, decoder->arena, decoder->message, error) ||
               fault_label(error, FAULT_NOT_OF_FORMAT);
    if (format == FORMAT_LINES)
        return read_line(decoder, input, error);
    return format == FORMAT_RAW ? read_raw(decoder, input, error)
                                : read_envelope(decoder, input, error);
}

static void fill_gaps(struct message *message, const struct message *from)
{
    for (const struct message_field *field = message_fields; field->name; field++) {
        if (!*message_field(message, field))
            *message_field(message, field) = *message_field(from, field);
    }
}

/*
 * Whether a transport has already unwrapped the foreign envelope, which leaves the envelope's other
 * members in the headers. The payload must not be unwrapped again, since any object with a member
 * "message" passes for MassTransit's envelope.
 */
static bool was_opened(foreign_parser *parse, const struct message *message)
{
    const char *trace = parse == foreign_parse_cloudevent ? "specversion" : "messageType";

    return headers_have(message, trace) && foreign_parser_for(message->content_type) != parse;
}

/*
 * Merge `inner`, the envelope from the body, into `message`. The broker's properties remain only
 * where `inner` lacks them.
 */
static void overlay(struct message *message, const struct message *inner, GStringChunk *arena)
{
    message->content_type = NULL;
    for (const struct message_field *field = message_fields; field->name; field++) {
        if (*message_field(inner, field))
            *message_field(message, field) = *message_field(inner, field);
    }
    if (message_has_expiry(inner))
        message_copy_expiry(message, inner);
    message->headers = headers_join(message->headers, inner->headers, NULL, arena);
    message->payload = inner->payload;
    message->payload_kind = inner->payload_kind;
}

/* Unwrap the foreign envelope that --format says is in a delivery's body. */
static bool open_body(const struct decoder *decoder, GError **error)
{
    foreign_parser *parse = parser_for(decoder->settings->format);
    struct message *message = decoder->message;
    /* A transport unwraps envelopes by their content type, and the result has an id and a type. */
    bool may_be_open = message->id && message->type;
    struct message inner;

    if (!parse || message->payload_kind == PAYLOAD_NONE || was_opened(parse, message))
        return true;
    if (!parse(message->payload, decoder->arena, &inner, may_be_open ? NULL : error))
        return may_be_open || fault_label(error, FAULT_NOT_OF_FORMAT);
    overlay(message, &inner, decoder->arena);
    return true;
}

/* The cause, if the source asked for the delivery to be quarantined. Otherwise NULL. */
static const char *take_objection(const struct decoder *decoder, struct span line)
{
    struct message *message = decoder->message;
    struct span flag;
    const char *cause;

    if (!decoder->unknown->len || !scan_member(line, "quarantine", &flag) || span_is(flag, "null"))
        return NULL;
    message->headers = headers_join(message->headers, NULL, "quarantine", decoder->arena);
    if (span_is(flag, "false"))
        return NULL;
    cause = scan_text(flag, decoder->arena, NULL);
    return cause && *cause ? cause : "the source found it invalid";
}

static bool fail_for_objection(const char *objection, GError **error)
{
    error_set(error, INBOX_ERROR_DATA, "%s", objection);
    return fault_label(error, gzip_was_too_long(objection) ? FAULT_TOO_LONG : FAULT_OTHER);
}

static bool read_delivery(const struct decoder *decoder, struct span line, GError **error)
{
    g_autoptr(GError) fault = NULL;
    bool is_sound = read_envelope(decoder, line, &fault);
    const char *objection = is_sound || decoder->message->payload_kind != PAYLOAD_NONE
                                ? take_objection(decoder, line)
                                : NULL;

    if (!objection)
        return is_sound || error_pass(error, &fault);
    quarantine_add_objection(decoder->message, objection, decoder->arena);
    return fail_for_objection(objection, error);
}

bool decode_is_array(const struct message *message)
{
    return message->payload_kind == PAYLOAD_JSON && message->payload.data[0] == '[';
}

bool decode_holds_events(const struct message *message)
{
    struct span event = message->payload;
    struct span version;
    struct scan scan;

    if (message->payload_kind != PAYLOAD_JSON || was_opened(foreign_parse_cloudevent, message))
        return false;
    if (scan_open(&scan, event, '[') && !scan_next(&scan, NULL, &event))
        return false;
    return scan_member(event, "specversion", &version);
}

/*
 * Fail with FAULT_BATCH, so that the caller splits the batch into events. Each event gets a copy of
 * the headers, so a small dead letter could take a great deal of memory; that is a plain error
 * instead.
 */
static bool fail_as_batch(const struct message *batch, GError **error)
{
    size_t header_bytes = batch->headers ? strlen(batch->headers) : 0;
    size_t bytes = 0;
    struct scan scan;
    struct span event;

    for (scan_open(&scan, batch->payload, '['); scan_next(&scan, NULL, &event);) {
        bytes += sizeof *batch + header_bytes + event.length;
        if (bytes > MESSAGE_MAX_LINE)
            return error_set(error, INBOX_ERROR_DATA,
                             "the batch's events, each with a copy of the headers, exceed %d MiB",
                             (int)(MESSAGE_MAX_LINE / MIB));
    }
    error_set(error, INBOX_ERROR_DATA, "it is a batch of CloudEvents");
    return fault_label(error, FAULT_BATCH);
}

/*
 * Fail if the id is ambiguous. A transport prefers the id in the body to the broker's id, but not
 * to an id that the URL asks for. A dead letter does not record whether its claimed id is the
 * broker's or the one that the URL asked for.
 */
static bool check_one_id(const struct decoder *decoder, const char *inner_id, foreign_parser *parse,
                         GError **error)
{
    const char *claimed_id = decoder->message->id;

    return !claimed_id || decoder->settings->id_from || g_strcmp0(claimed_id, inner_id) == 0 ||
           error_set(error, INBOX_ERROR_DATA,
                     "the id in its body differs from the id of its delivery; to take the id "
                     "from the body, use --id-from %s",
                     parse == foreign_parse_masstransit ? "header:messageId"
                                                        : "header:source --id-from header:id");
}

/*
 * Decompress and unwrap a gzip body, as the transport would have if it had been within the limit.
 */
static bool open_compressed(const struct decoder *decoder, GError **error)
{
    struct message *message = decoder->message;
    foreign_parser *parse = foreign_is_batch(message->content_type)
                                ? foreign_parse_cloudevent
                                : foreign_parser_for(message->content_type);
    g_autoptr(GError) fault = NULL;
    struct message inner;

    if (!compressed_open(message, decoder->settings->max_bytes, decoder->arena, &fault))
        return fail_for_objection(fault->message, error);
    if (!parse)
        return true;
    if (parse == foreign_parse_cloudevent && decode_is_array(message))
        return check_one_id(decoder, NULL, parse, error) && fail_as_batch(message, error);
    if (!parse(message->payload, decoder->arena, &inner, error) ||
        (inner.id && !check_one_id(decoder, inner.id, parse, error)))
        return false;
    overlay(message, &inner, decoder->arena);
    return true;
}

static bool open_letter_body(const struct decoder *decoder, GError **error)
{
    const struct message *message = decoder->message;

    if (decoder->settings->format == FORMAT_CLOUDEVENTS && decode_is_array(message) &&
        decode_holds_events(message))
        return fail_as_batch(message, error);
    return open_body(decoder, error);
}

/* Decode an invalid dead letter from a listing as the input that it was made from. */
static bool read_letter(const struct decoder *decoder, GError **error)
{
    enum input_format format = FORMAT_ENVELOPE;
    bool holds_input = quarantine_undo(decoder->message, &format, decoder->arena);
    const char *objection = quarantine_take_objection(decoder->message, decoder->arena);
    struct message letter = *decoder->message;
    bool is_sound;

    /* The only objection that an option can overrule is that a gzip body was too long. */
    if (objection && (holds_input || !gzip_was_too_long(objection)))
        return error_set(error, INBOX_ERROR_DATA, "its source objected to it: %s", objection);
    if (objection && !open_compressed(decoder, error))
        return false;
    if (!holds_input)
        return open_letter_body(decoder, error);
    if (decoder->settings->format != FORMAT_ENVELOPE)
        format = decoder->settings->format;
    is_sound = read_as(decoder, format, letter.payload, error);
    fill_gaps(decoder->message, &letter);
    decoder->message->inbox = letter.inbox;
    return is_sound;
}

static bool read_input(const struct decoder *decoder, struct span input, GError **error)
{
    const struct settings *settings = decoder->settings;

    if (!settings->from_source && settings->format != FORMAT_ENVELOPE)
        return read_as(decoder, settings->format, input, error);
    if (!(settings->from_source ? read_delivery : read_envelope)(decoder, input, error))
        return false;
    return quarantine_is_letter(decoder->message, input) ? read_letter(decoder, error)
                                                         : open_body(decoder, error);
}

bool decode_input(const struct settings *settings, struct span input, GStringChunk *arena,
                  struct message *message, GPtrArray *unknown, GError **error)
{
    struct decoder decoder = {settings, arena, message, unknown};

    if (!read_input(&decoder, input, error))
        return false;
    return message->payload_kind != PAYLOAD_NONE || message_check(message, error) ||
           fault_label(error, FAULT_NOT_ENVELOPE);
}

bool decode_body(const struct settings *settings, GStringChunk *arena, struct message *message,
                 GError **error)
{
    return open_body(&(struct decoder){settings, arena, message, NULL}, error);
}

bool decode_event(struct span event, GStringChunk *arena, struct message *message, GError **error)
{
    g_autoptr(GError) fault = NULL;
    struct message inner;

    message->id = NULL;
    if (foreign_parse_cloudevent(event, arena, &inner, &fault)) {
        overlay(message, &inner, arena);
        return true;
    }
    message->content_type = FOREIGN_EVENT_TYPE;
    message->payload = event;
    quarantine_add_objection(message, fault->message, arena);
    return error_pass(error, &fault);
}
