/* The headers of a delivery that stand for members, whichever broker they came from. */
#include "transport/delivery_steps.h"

#include "base/scan.h"
#include "message/envelope.h"

const char *delivery_text(struct delivery *delivery, const char *name)
{
    return header_text(header_find(delivery->headers, name), delivery->arena);
}

static const struct header *find_exactly(const struct delivery *delivery, const char *name)
{
    const struct header *header = header_find(delivery->headers, name);

    return header && g_str_equal(header->name, name) ? header : NULL;
}

bool delivery_has(struct delivery *delivery, const char *name)
{
    return header_text(find_exactly(delivery, name), delivery->arena);
}

static bool is_unreadable(struct delivery *delivery, const struct header *header)
{
    return header && !span_is(header->value, "null") &&
           !scan_text(header->value, delivery->arena, NULL);
}

bool delivery_take(struct delivery *delivery, const char *name, const char **member)
{
    struct header *header = header_find(delivery->headers, name);
    const char *text = header_text(header, delivery->arena);

    if (text) {
        *member = text;
        header->name = NULL;
    } else if (member == &delivery->message.id) {
        delivery->unreadable_id |= is_unreadable(delivery, header);
    }
    return text;
}

/* The trace context header is a traceparent, or a JSON object with one. */
static void read_trace_context(struct delivery *delivery)
{
    struct header *header = header_find(delivery->headers, HEADER_TRACE_CONTEXT);
    const char *text = header_text(header, delivery->arena);
    struct message context = {.traceparent = text};

    if (!text)
        return;
    if (text[strspn(text, " \t\r\n")] == '{' &&
        (!envelope_parse(span_of(text), delivery->arena, &context, NULL, NULL) ||
         !context.traceparent))
        return;
    delivery->message.traceparent = context.traceparent;
    delivery->message.tracestate = context.tracestate;
    /* Baggage and the like have no member, so keep the header if it has any. */
    if (!context.headers)
        header->name = NULL;
}

static void read_visible_after(struct delivery *delivery)
{
    struct header *header = header_find(delivery->headers, HEADER_VISIBLE_AFTER);
    const char *text = header_text(header, delivery->arena);

    if (text && time_parse(text, &delivery->message.visible_at_us, NULL))
        header->name = NULL;
    else if (text || is_unreadable(delivery, header))
        delivery_reject(delivery, "the header " HEADER_VISIBLE_AFTER " is not an RFC 3339 time");
}

/* False if there is no delay. As in LiteBus, a negative delay counts as none. */
static bool read_delay(struct delivery *delivery)
{
    struct header *header = header_find(delivery->headers, HEADER_VISIBLE_AFTER_DELAY);
    const char *text = header_text(header, delivery->arena);
    int64_t delay_ms = -1;

    if (text && foreign_parse_timespan(text, &delay_ms))
        header->name = NULL;
    else if (text || is_unreadable(delivery, header))
        delivery_reject(delivery,
                        "the header " HEADER_VISIBLE_AFTER_DELAY
                        " is not a time span such as 00:05:00, or is longer than 100 years");
    delivery->message.has_delay = delay_ms >= 0;
    delivery->message.delay_ms = MAX(delay_ms, 0);
    return delivery->message.has_delay;
}

void delivery_read_members(struct delivery *delivery)
{
    struct message *message = &delivery->message;
    const char *version;

    read_trace_context(delivery);
    if (!read_delay(delivery))
        read_visible_after(delivery);
    delivery_take(delivery, HEADER_OLD_CONTENT_TYPE, &message->content_type);
    for (const struct message_field *field = header_members; field->name; field++) {
        const char **member = message_field(message, field);

        if (member != &message->id && member != &message->tenant)
            delivery_take(delivery, field->name, member);
    }
    if (delivery_take(delivery, HEADER_VERSION, &version))
        message->version = header_version(version, delivery->arena);
}

/* Set a member that is still absent. A value that is too long for it just stays a header. */
static void fill(const char **member, const char *text, size_t limit)
{
    if (!*member && text && *text && strlen(text) <= limit)
        *member = text;
}

/* The header lists every contract that the message fulfils, its own first. */
static void read_masstransit_type(struct delivery *delivery)
{
    const char *urns = delivery_text(delivery, "MT-MessageType");
    struct span first;

    if (!urns)
        return;
    first = span_keep(delivery->arena, (struct span){urns, strcspn(urns, ";")});
    fill(&delivery->message.type, foreign_masstransit_type(first.data), MESSAGE_MAX_NAME);
}

/* .NET also has an older, hierarchical kind of id, which is no traceparent. */
static void read_activity_id(struct delivery *delivery, const char *name)
{
    const char *id = delivery_text(delivery, name);

    if (id && g_str_has_prefix(id, "00-"))
        fill(&delivery->message.traceparent, id, MESSAGE_MAX_ID);
}

/*
 * MassTransit's raw serializer sends one of the first two headers with every message. Its producer
 * for Kafka sends no header with a prefix, but always the other three.
 */
static bool is_from_masstransit(struct delivery *delivery)
{
    return delivery_text(delivery, "MT-MessageType") ||
           delivery_text(delivery, "MT-Source-Address") ||
           (delivery_has(delivery, "ConversationId") && delivery_has(delivery, "SourceAddress") &&
            delivery_has(delivery, "DestinationAddress"));
}

/* MassTransit's headers are also kept, so that its consumers find them on a relayed message. */
static void read_masstransit(struct delivery *delivery)
{
    struct message *message = &delivery->message;

    read_masstransit_type(delivery);
    read_activity_id(delivery, "MT-Activity-Id");
    fill(&message->causation_id, delivery_text(delivery, "MT-InitiatorId"), MESSAGE_MAX_ID);
    /* Other publishers use the names with no prefix too, and mean other things by them. */
    if (!is_from_masstransit(delivery))
        return;
    fill(&message->id, delivery_text(delivery, "MessageId"), MESSAGE_MAX_ID);
    fill(&message->correlation_id, delivery_text(delivery, "CorrelationId"), MESSAGE_MAX_ID);
    fill(&message->causation_id, delivery_text(delivery, "InitiatorId"), MESSAGE_MAX_ID);
}

/* The spelling must be exact: Message-ID names an email, which many messages may be about. */
static void read_plain_id(struct delivery *delivery, const char *name)
{
    if (!delivery->message.id && find_exactly(delivery, name))
        delivery_take(delivery, name, &delivery->message.id);
}

void delivery_read_aliases(struct delivery *delivery)
{
    read_plain_id(delivery, "message-id");
    read_plain_id(delivery, "message_id");
    read_masstransit(delivery);
    read_activity_id(delivery, "Diagnostic-Id");
}

void delivery_read_tenant(struct delivery *delivery, bool trusted)
{
    struct header *header = header_find(delivery->headers, HEADER_TENANT);

    if (trusted && is_unreadable(delivery, header))
        delivery_reject(delivery, "the header " HEADER_TENANT " is not text");
    else if (trusted)
        delivery_take(delivery, HEADER_TENANT, &delivery->message.tenant);
    else if (header)
        header->name = HEADER_TENANT;
}

/* Add the members of `object`, in place of the headers with their names. */
static void replace_headers(struct delivery *delivery, const char *object)
{
    GArray *headers = delivery->headers;
    guint old_count = headers->len;
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);

    header_split(headers, object, delivery->arena);
    for (guint i = headers->len; i-- > 0;) {
        struct header *header = &g_array_index(headers, struct header, i);

        if (i >= old_count)
            g_hash_table_add(names, (char *)header->name);
        else if (header->name && g_hash_table_contains(names, header->name))
            header->name = NULL;
    }
}

void delivery_overlay(struct delivery *delivery, const struct message *other)
{
    struct message *message = &delivery->message;

    for (const struct message_field *field = message_fields; field->name; field++) {
        const char **member = message_field(message, field);

        if (*message_field(other, field) && member != &message->tenant)
            *member = *message_field(other, field);
    }
    if (other->version)
        message->version = other->version;
    if (other->has_priority)
        message->priority = other->priority;
    if (message_has_expiry(other))
        message_copy_expiry(message, other);
    message->supersede |= other->supersede;
    replace_headers(delivery, other->headers);
}

enum payload_kind delivery_read_remainder(struct delivery *delivery)
{
    struct header *header = header_find(delivery->headers, HEADER_REMAINDER);
    const char *text = header_text(header, delivery->arena);
    struct message remainder;

    if (!text || !envelope_parse(span_of(text), delivery->arena, &remainder, NULL, NULL))
        return PAYLOAD_NONE;
    header->name = NULL;
    /*
     * Ids are forced when publishers copy headers from one message to the next. The remainder may
     * then be a copy too, so ignore its key, expiry and supersede.
     */
    if (delivery->forced_id) {
        remainder.key = delivery->message.key;
        message_copy_expiry(&remainder, &delivery->message);
        remainder.supersede = false;
    }
    delivery_overlay(delivery, &remainder);
    /* The broker's own key may be a digest, or made up for a queue that insists on one. */
    delivery->message.key = remainder.key;
    return remainder.payload_kind;
}

static bool is_fact(const struct delivery *delivery, const char *name)
{
    const struct header *fact = header_find(delivery->facts, name);

    return fact && g_str_equal(fact->name, name);
}

const char *delivery_join_headers(struct delivery *delivery)
{
    GString *object = g_string_truncate(delivery->scratch, 0);

    for (guint i = 0; i < delivery->headers->len; i++) {
        const struct header *header = &g_array_index(delivery->headers, struct header, i);

        if (header->name && !is_fact(delivery, header->name))
            header_append(object, header);
    }
    for (guint i = 0; i < delivery->facts->len; i++) {
        const struct header *fact = &g_array_index(delivery->facts, struct header, i);

        if (fact->name && fact->value.length)
            header_append(object, fact);
    }
    return object->len ? g_string_append_c(object, '}')->str : NULL;
}
