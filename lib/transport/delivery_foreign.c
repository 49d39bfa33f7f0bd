/* Other systems' envelopes, in a delivery's body or in its headers. */
#include "transport/delivery_steps.h"

static bool read_foreign(struct delivery *delivery, foreign_parser *parse, struct span text,
                         struct message *foreign)
{
    g_autoptr(GError) error = NULL;

    if (parse(text, delivery->arena, foreign, &error))
        return true;
    delivery_reject(delivery, "%s", error->message);
    return false;
}

void delivery_read_structured(struct delivery *delivery, foreign_parser *parse, struct span body,
                              bool exact)
{
    struct message *message = &delivery->message;
    const char *content_type = message->content_type;
    struct message foreign;

    if (!read_foreign(delivery, parse, body, &foreign))
        return;
    delivery_overlay(delivery, &foreign);
    message->content_type = exact ? content_type : foreign.content_type;
    message->payload_kind = foreign.payload_kind;
    message->payload = foreign.payload;
}

static bool has_prefixed_version(const struct delivery *delivery)
{
    for (guint i = 0; i < delivery->headers->len; i++) {
        const char *name =
            header_attribute(g_array_index(delivery->headers, struct header, i).name);

        if (name && g_ascii_strcasecmp(name, "specversion") == 0)
            return true;
    }
    return false;
}

/* Knative writes attributes to RabbitMQ with no prefix. The names are common, so require all. */
static bool has_bare_attributes(struct delivery *delivery)
{
    return delivery_has(delivery, "specversion") && delivery_has(delivery, "source") &&
           delivery_has(delivery, "id") && delivery_has(delivery, "type") &&
           g_str_equal(delivery_text(delivery, "specversion"), "1.0");
}

bool delivery_is_binary_event(struct delivery *delivery)
{
    return has_prefixed_version(delivery) || has_bare_attributes(delivery);
}

/* NULL if the header is no attribute. Without prefixes, only those that become members count. */
static const char *attribute_of(const struct header *header, bool prefixed)
{
    static const char *const bare[] = {"specversion",
                                       "source",
                                       "id",
                                       "type",
                                       "partitionkey",
                                       "correlationid",
                                       "causationid",
                                       FOREIGN_EVENT_EXPIRY,
                                       NULL};

    if (prefixed)
        return header_attribute(header->name);
    return header->name && g_strv_contains(bare, header->name) ? header->name : NULL;
}

static void drop_attributes(struct delivery *delivery, guint count, bool prefixed)
{
    for (guint i = 0; i < count; i++) {
        struct header *header = &g_array_index(delivery->headers, struct header, i);

        if (attribute_of(header, prefixed))
            header->name = NULL;
    }
}

void delivery_drop_attributes(struct delivery *delivery, guint count)
{
    drop_attributes(delivery, count, true);
}

/* Rebuild the attributes of a binary-mode CloudEvent as a JSON event with no data, and parse it. */
void delivery_read_binary_event(struct delivery *delivery)
{
    GString *event = g_string_truncate(delivery->scratch, 0);
    bool prefixed = has_prefixed_version(delivery);
    struct message foreign;

    for (guint i = 0; i < delivery->headers->len; i++) {
        const struct header *header = &g_array_index(delivery->headers, struct header, i);
        const char *name = attribute_of(header, prefixed);
        /* Attributes are in lower case, but a bridge from HTTP writes Ce-Id. */
        g_autofree char *lower = name ? g_ascii_strdown(name, -1) : NULL;

        if (lower)
            header_append(event, &(struct header){lower, header->value});
    }
    g_string_append(event, event->len ? "}" : "{}");
    if (!read_foreign(delivery, foreign_parse_cloudevent, span_of_string(event), &foreign))
        return;
    drop_attributes(delivery, delivery->headers->len, prefixed);
    delivery_overlay(delivery, &foreign);
}
