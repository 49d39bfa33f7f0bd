#include "message/envelope.h"

#include "base/text.h"

/* `name` must be a string literal, which makes this a single copy of a known length. */
#define APPEND_NAME(out, name) g_string_append_len(out, ",\"" name "\":", sizeof(name) + 3)

static void append_name(GString *out, const char *name, const char *suffix)
{
    g_string_append_c(out, ',');
    g_string_append_c(out, '"');
    g_string_append(out, name);
    if (suffix)
        g_string_append(out, suffix);
    g_string_append_c(out, '"');
    g_string_append_c(out, ':');
}

static void append_time(GString *out, int64_t us)
{
    g_string_append_c(out, '"');
    time_append(out, us);
    g_string_append_c(out, '"');
}

void envelope_append_payload(GString *out, const char *name, enum payload_kind kind,
                             struct span payload)
{
    g_autofree char *base64 = NULL;

    switch (kind) {
    case PAYLOAD_NONE:
        break;
    case PAYLOAD_JSON:
        append_name(out, name, NULL);
        span_append(out, payload);
        break;
    case PAYLOAD_TEXT:
        append_name(out, name, "_text");
        text_append_json(out, payload);
        break;
    case PAYLOAD_BYTES:
        base64 = g_base64_encode((const guchar *)payload.data, payload.length);
        append_name(out, name, "_base64");
        text_append_json(out, span_of(base64));
        break;
    }
}

static void append_delivery(GString *out, const struct message *message)
{
    if (message->inbox) {
        APPEND_NAME(out, "inbox");
        text_append_json(out, span_of(message->inbox));
    }
    if (message->seq) {
        APPEND_NAME(out, "seq");
        text_append_integer(out, message->seq);
        APPEND_NAME(out, "attempt");
        text_append_integer(out, message->attempt);
        APPEND_NAME(out, "accepted_at");
        append_time(out, message->accepted_at_us);
    }
}

static void append_schedule(GString *out, const struct message *message)
{
    if (message->priority) {
        APPEND_NAME(out, "priority");
        text_append_integer(out, message->priority);
    }
    if (message->visible_at_us) {
        APPEND_NAME(out, "visible_at");
        append_time(out, message->visible_at_us);
    } else if (message->delay_ms) {
        g_string_append_printf(out, ",\"delay\":\"%" G_GINT64_FORMAT "ms\"", message->delay_ms);
    }
    if (message->expires_at_us) {
        APPEND_NAME(out, "expires_at");
        append_time(out, message->expires_at_us);
    } else if (message->has_ttl) {
        g_string_append_printf(out, ",\"ttl\":\"%" G_GINT64_FORMAT "ms\"", message->ttl_ms);
    }
    if (message->supersede)
        g_string_append(out, ",\"supersede\":true");
}

void envelope_append_open(GString *out, const struct message *message)
{
    size_t start = out->len;

    for (const struct message_field *field = message_fields; field->name; field++) {
        const char *text = *message_field(message, field);

        if (text) {
            append_name(out, field->name, NULL);
            text_append_json(out, span_of(text));
        }
    }
    if (message->version) {
        APPEND_NAME(out, "version");
        g_string_append(out, message->version);
    }
    append_delivery(out, message);
    append_schedule(out, message);
    if (message->headers) {
        APPEND_NAME(out, "headers");
        g_string_append(out, message->headers);
    }
    envelope_append_payload(out, "payload", message->payload_kind, message->payload);
    /* Every member began with a comma. The first one's becomes the brace. */
    if (out->len == start)
        g_string_append_c(out, ',');
    out->str[start] = '{';
}

void envelope_append(GString *out, const struct message *message)
{
    envelope_append_open(out, message);
    g_string_append_c(out, '}');
    g_string_append_c(out, '\n');
}
