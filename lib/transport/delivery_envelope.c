/* What a delivery means, whichever broker it came from: one message, or a batch of them. */
#include "transport/delivery_steps.h"

#include "base/scan.h"
#include "base/text.h"
#include "message/envelope.h"

/* Each envelope of a batch repeats the headers, so a small body could make a great many bytes. */
#define MAX_BATCH_OUTPUT ((size_t)MESSAGE_MAX_LINE)

/* A quarantined delivery keeps its whole body as the payload, whatever was parsed from it. */
static void append_envelope(struct delivery *delivery, struct span body, enum payload_kind kind,
                            GString *out)
{
    if (delivery->fault && kind != PAYLOAD_BYTES)
        kind = PAYLOAD_TEXT;
    delivery_read_body(delivery, body.length ? body : span_of(""), kind);
    delivery->message.headers = delivery_join_headers(delivery);
    envelope_append_open(out, &delivery->message);
    if (delivery->message.drops_conflict)
        g_string_append(out, ",\"on_conflict\":\"drop\"");
    if (delivery->fault) {
        g_string_append(out, ",\"quarantine\":");
        text_append_json(out, span_of(delivery->fault));
    }
    g_string_append(out, "}\n");
}

/* A delivery with our id header is fully described by its headers. Others may hold an envelope. */
static bool is_native(struct delivery *delivery)
{
    return delivery_text(delivery, HEADER_ID);
}

/* The parser for the body, if it is another system's envelope. Otherwise NULL. */
static foreign_parser *parser_of(struct delivery *delivery, struct span body)
{
    const char *content_type = delivery->message.content_type;

    return body.data && !is_native(delivery) ? foreign_parser_for(content_type) : NULL;
}

static void read_identity(struct delivery *delivery, struct span body, bool exact)
{
    foreign_parser *parse = parser_of(delivery, body);
    bool native = is_native(delivery);

    /* When the id is forced, the publisher's own id stays a header. */
    if (!delivery->forced_id)
        delivery_take(delivery, HEADER_ID, &delivery->message.id);
    if (native)
        return;
    if (parse)
        delivery_read_structured(delivery, parse, body, exact);
    else if (delivery_is_binary_event(delivery))
        delivery_read_binary_event(delivery);
    delivery_read_aliases(delivery);
}

/* `named_id` is what the URL's id_header held, in case a member has taken that header since. */
static void choose_id(struct delivery *delivery, const struct delivery_rules *rules,
                      const char *named_id)
{
    struct message *message = &delivery->message;

    if (rules->id_header && !delivery_take(delivery, rules->id_header, &message->id) && named_id)
        message->id = named_id;
    if (delivery->forced_id)
        message->id = delivery->forced_id;
    if (!message->id)
        message->id = delivery->last_resort_id;
    if (!message->id && delivery->unreadable_id)
        delivery_reject(delivery, "the message's id is not text: it has a NUL, or is not UTF-8");
}

/* Returns the kind that the body had when it was published, if that is known. */
static enum payload_kind read_message(struct delivery *delivery, struct span body,
                                      const struct delivery_rules *rules, const char *named_id)
{
    bool native = is_native(delivery);
    guint sent_headers = delivery->headers->len;
    enum payload_kind kind;

    read_identity(delivery, body, rules->exact);
    if (rules->trust_headers)
        delivery_take(delivery, HEADER_IDEMPOTENCY_KEY, &delivery->message.id);
    kind = delivery_read_remainder(delivery);
    /* Our publisher adds prefixed attributes for other consumers. They repeat what we have. */
    if (native && header_is_event(&delivery->message, delivery->headers, delivery->arena))
        delivery_drop_attributes(delivery, sent_headers);
    choose_id(delivery, rules, named_id);
    return kind;
}

static bool begins_with_event(struct span array)
{
    struct scan scan;
    struct span first;
    struct span version;

    return scan_open(&scan, array, '[') &&
           (!scan_next(&scan, NULL, &first) || scan_member(first, "specversion", &version));
}

/* As in a file, an array where an event is expected is a batch, and a lone event is one event. */
static bool find_batch(struct delivery *delivery, struct span body, bool expects_events,
                       struct span *array)
{
    struct message *message = &delivery->message;
    bool is_labelled = foreign_is_batch(message->content_type) ||
                       foreign_parser_for(message->content_type) == foreign_parse_cloudevent;

    if (!body.data || delivery->fault || (!is_labelled && !expects_events) || is_native(delivery))
        return false;
    *array = foreign_json(body);
    if (array->data[0] == '[')
        return is_labelled || (begins_with_event(*array) && !delivery_is_binary_event(delivery));
    if (foreign_is_batch(message->content_type))
        message->content_type = FOREIGN_EVENT_TYPE;
    return false;
}

/* An id in the headers belongs to the whole delivery, so each event uses only its own id. */
static void append_element(const struct delivery *batch, struct span element, size_t position,
                           GString *out)
{
    g_autoptr(GStringChunk) arena = g_string_chunk_new(1024);
    g_autoptr(GArray) headers = g_array_copy(batch->headers);
    g_autofree char *forced_id =
        batch->forced_id ? g_strdup_printf("%s/%zu", batch->forced_id, position) : NULL;
    struct delivery delivery = *batch;

    delivery.arena = arena;
    delivery.headers = headers;
    delivery.message.id = NULL;
    delivery.message.content_type = FOREIGN_EVENT_TYPE;
    delivery_read_structured(&delivery, foreign_parse_cloudevent, element, false);
    if (forced_id)
        delivery.message.id = forced_id;
    append_envelope(&delivery, element, PAYLOAD_NONE, out);
}

/* False, with nothing appended and the delivery rejected, if the envelopes are too much to hold. */
static bool append_batch(struct delivery *delivery, struct span array, GString *out, size_t *count)
{
    size_t start = out->len;
    struct scan scan;
    struct span element;

    *count = 0;
    for (scan_open(&scan, array, '['); scan_next(&scan, NULL, &element);) {
        append_element(delivery, element, (*count)++, out);
        if (delivery->most_events && *count > delivery->most_events)
            delivery_reject(delivery, "the batch has more than %zu events", delivery->most_events);
        else if (out->len - start > MAX_BATCH_OUTPUT)
            delivery_reject(delivery,
                            "the batch's events, each with a copy of the headers, exceed %d MiB",
                            (int)(MAX_BATCH_OUTPUT / MIB));
        if (delivery->fault) {
            g_string_truncate(out, start);
            return false;
        }
    }
    return true;
}

/* With exact=1, the body is decompressed only to find the members of an envelope in it. */
static void append_exact(struct delivery *delivery, struct span body,
                         const struct delivery_rules *rules, const char *named_id, GString *out)
{
    g_autoptr(GString) buffer = g_string_new(NULL);
    struct span readable = parser_of(delivery, body)
                               ? delivery_decode(delivery, body, rules->max_bytes, buffer)
                               : body;

    read_message(delivery, readable, rules, named_id);
    append_envelope(delivery, body, PAYLOAD_BYTES, out);
}

static size_t append_decoded(struct delivery *delivery, struct span body,
                             const struct delivery_rules *rules, const char *named_id, GString *out)
{
    g_autoptr(GString) buffer = g_string_new(NULL);
    struct span array;
    size_t count;

    body = delivery_decode(delivery, body, rules->max_bytes, buffer);
    if (body.data == buffer->str)
        delivery_drop_encoding(delivery);
    if (find_batch(delivery, body, rules->expects_events, &array) &&
        append_batch(delivery, array, out, &count))
        return count;
    append_envelope(delivery, body, read_message(delivery, body, rules, named_id), out);
    return 1;
}

size_t delivery_append(struct delivery *delivery, struct span body,
                       const struct delivery_rules *rules, GString *out)
{
    const char *named_id = rules->id_header ? delivery_text(delivery, rules->id_header) : NULL;

    delivery_read_members(delivery);
    delivery_read_tenant(delivery, rules->trust_headers);
    if (!rules->exact)
        return append_decoded(delivery, body, rules, named_id, out);
    append_exact(delivery, body, rules, named_id, out);
    return 1;
}
