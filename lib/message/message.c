#include "message/message.h"

#include "base/scan.h"
#include "base/text.h"

#define FIELD(name) #name, offsetof(struct message, name)

const struct message_field message_fields[] = {
    {FIELD(id), MESSAGE_MAX_ID},           {FIELD(type), MESSAGE_MAX_NAME},
    {FIELD(tenant), MESSAGE_MAX_NAME},     {FIELD(key), MESSAGE_MAX_ID},
    {FIELD(content_type), MESSAGE_MAX_ID}, {FIELD(correlation_id), MESSAGE_MAX_ID},
    {FIELD(causation_id), MESSAGE_MAX_ID}, {FIELD(traceparent), MESSAGE_MAX_ID},
    {FIELD(tracestate), MESSAGE_MAX_ID},   {0},
};

void message_copy_expiry(struct message *message, const struct message *other)
{
    message->expires_at_us = other->expires_at_us;
    message->ttl_ms = other->ttl_ms;
    message->has_ttl = other->has_ttl;
}

bool message_parse_expiry(struct message *message, const char *text, GError **error)
{
    if (!time_parse(text, &message->expires_at_us, error))
        return false;
    /* The first instant of 1970 is long past, and must not be taken for no time at all. */
    if (!message->expires_at_us)
        message->expires_at_us = 1;
    return true;
}

static bool fits(const char *name, const char *text, size_t limit, GError **error)
{
    return !text || strlen(text) <= limit ||
           error_set(error, INBOX_ERROR_DATA, "%s is longer than the limit of %zu bytes", name,
                     limit);
}

bool message_check(const struct message *message, GError **error)
{
    if (message->payload_kind == PAYLOAD_NONE)
        return error_set(error, INBOX_ERROR_DATA, "no payload");
    if (!message->id)
        return error_set(error, INBOX_ERROR_DATA, "no id");
    for (const struct message_field *field = message_fields; field->name; field++) {
        if (!fits(field->name, *message_field(message, field), field->limit, error))
            return false;
    }
    return fits("version", message->version, MESSAGE_MAX_NAME, error) &&
           fits("headers", message->headers, MESSAGE_MAX_HEADERS, error);
}

void message_drop_unfit(struct message *message)
{
    for (const struct message_field *field = message_fields; field->name; field++) {
        if (!fits(field->name, *message_field(message, field), field->limit, NULL))
            *message_field(message, field) = NULL;
    }
    if (!fits("version", message->version, MESSAGE_MAX_NAME, NULL))
        message->version = NULL;
    if (!fits("headers", message->headers, MESSAGE_MAX_HEADERS, NULL))
        message->headers = NULL;
}

struct span message_keep_json(GStringChunk *arena, struct span value)
{
    struct span copy = span_keep(arena, value);
    char *text = (char *)copy.data;
    size_t length = 0;

    if (!strpbrk(text, "\r\n"))
        return copy;
    for (size_t i = 0; i < copy.length; i++) {
        if (text[i] == '\r' && text[i + 1] == '\n')
            continue;
        text[length++] = text[i] == '\r' || text[i] == '\n' ? ' ' : text[i];
    }
    text[length] = '\0';
    return (struct span){text, length};
}

void message_set_body(struct message *message, struct span body, GStringChunk *arena)
{
    struct span value;

    if (scan_value(body, &value, NULL)) {
        message->payload_kind = PAYLOAD_JSON;
        message->payload = message_keep_json(arena, value);
    } else {
        message->payload_kind = text_is_utf8(body) ? PAYLOAD_TEXT : PAYLOAD_BYTES;
        message->payload = span_keep(arena, body);
    }
}

const char *message_version(const struct message *message, GStringChunk *arena)
{
    return message->version ? scan_text(span_of(message->version), arena, NULL) : NULL;
}

size_t message_weight(const struct message *message)
{
    return sizeof *message + message->payload.length +
           (message->headers ? strlen(message->headers) : 0);
}
