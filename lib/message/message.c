#include "message/message.h"

#include "base/scan.h"
#include "base/text.h"

#define FIELD(name) #name, offsetof(struct message, name)

const struct message_field message_fields[] = {
    {FIELD(id), LIMIT_ID},
    {FIELD(type), LIMIT_TYPE},
    {FIELD(tenant), LIMIT_TENANT},
    {FIELD(key), LIMIT_KEY},
    {FIELD(content_type), LIMIT_OTHER_TEXT},
    {FIELD(correlation_id), LIMIT_OTHER_TEXT},
    {FIELD(causation_id), LIMIT_OTHER_TEXT},
    {FIELD(traceparent), LIMIT_OTHER_TEXT},
    {FIELD(tracestate), LIMIT_OTHER_TEXT},
    {0},
};

void message_copy_expiry(struct message *message, const struct message *other)
{
    message->expires_at_us = other->expires_at_us;
    message->ttl_ms = other->ttl_ms;
    message->has_ttl = other->has_ttl;
}

static bool parse_time(const char *text, int64_t *us, GError **error)
{
    if (!time_parse(text, us, error))
        return false;
    /* 0 means that no time is given, so move the first instant of 1970 on by a microsecond. */
    if (!*us)
        *us = 1;
    return true;
}

bool message_parse_visibility(struct message *message, const char *text, GError **error)
{
    return parse_time(text, &message->visible_at_us, error);
}

bool message_parse_expiry(struct message *message, const char *text, GError **error)
{
    return parse_time(text, &message->expires_at_us, error);
}

static bool fits(const char *name, const char *text, size_t limit, GError **error)
{
    return !text || strlen(text) <= limit ||
           error_set(error, INBOX_ERROR_DATA, "%s is longer than the limit of %zu bytes", name,
                     limit);
}

/*
 * The version is kept as raw JSON, but its limit applies to the decoded text, which is never
 * longer.
 */
static bool version_fits(const struct message *message, GError **error)
{
    g_autoptr(GStringChunk) arena = NULL;

    if (fits("version", message->version, LIMIT_VERSION, NULL))
        return true;
    arena = g_string_chunk_new(KIB);
    return fits("version", message_version(message, arena), LIMIT_VERSION, error);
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
    return version_fits(message, error) &&
           fits("headers", message->headers, MESSAGE_MAX_HEADERS, error);
}

void message_drop_unfit(struct message *message)
{
    for (const struct message_field *field = message_fields; field->name; field++) {
        if (!fits(field->name, *message_field(message, field), field->limit, NULL))
            *message_field(message, field) = NULL;
    }
    if (!version_fits(message, NULL))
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
