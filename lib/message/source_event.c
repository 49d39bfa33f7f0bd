#include "message/source_event.h"

#include "base/scan.h"

#define MAX_EVENT_BYTES 4096

static const char *const names[SOURCE_EVENTS] = {
    [SOURCE_EVENT_FLUSH] = "flush",     [SOURCE_EVENT_ACK_FAILED] = "ack_failed",
    [SOURCE_EVENT_WAITING] = "waiting", [SOURCE_EVENT_READY] = "ready",
    [SOURCE_EVENT_GROUP] = "group",     [SOURCE_EVENT_REFUSED] = "refused",
};

const char *const refusal_names[REFUSAL_REASONS] = {
    [REFUSED_SIGNATURE] = "refused_signature",
    [REFUSED_SIZE] = "refused_size",
    [REFUSED_BUSY] = "refused_busy",
    [REFUSED_OTHER] = "refused_other",
};

static const char *word_for(enum refusal_reason reason)
{
    return refusal_names[reason] + strlen("refused_");
}

static bool has_count(enum source_event_kind kind)
{
    return kind == SOURCE_EVENT_GROUP || kind == SOURCE_EVENT_REFUSED;
}

static bool member_is(struct span object, const char *name, const char *text)
{
    struct span value;

    return scan_member(object, name, &value) && value.data[0] == '"' && scan_string_is(value, text);
}

static bool has_payload(struct span object)
{
    struct span value;

    return scan_member(object, "payload", &value) || scan_member(object, "payload_text", &value) ||
           scan_member(object, "payload_base64", &value);
}

static bool read_count(struct span object, int64_t *count)
{
    struct span token;
    g_autofree char *text =
        scan_member(object, "count", &token) ? g_strndup(token.data, token.length) : NULL;

    return text && g_ascii_string_to_signed(text, 10, 0, G_MAXINT32, count, NULL);
}

/* A line is an event only if it names a known one and has no payload. Others may be messages. */
struct source_event source_event_parse(struct span line)
{
    struct source_event event = {SOURCE_EVENT_FLUSH, .reason = REFUSED_SIGNATURE};
    struct span object;

    if (line.length > MAX_EVENT_BYTES || !memmem(line.data, line.length, "\"event\"", 7) ||
        !scan_value(line, &object, NULL) || has_payload(object))
        return (struct source_event){0};
    while (event.kind < SOURCE_EVENTS && !member_is(object, "event", names[event.kind]))
        event.kind++;
    if (event.kind == SOURCE_EVENTS || (has_count(event.kind) && !read_count(object, &event.count)))
        return (struct source_event){0};
    while (event.reason < REFUSED_OTHER && !member_is(object, "reason", word_for(event.reason)))
        event.reason++;
    return event;
}

void source_event_append(GString *out, struct source_event event)
{
    g_string_append_printf(out, "{\"event\":\"%s\"", names[event.kind]);
    if (has_count(event.kind))
        g_string_append_printf(out, ",\"count\":%" G_GINT64_FORMAT, event.count);
    if (event.kind == SOURCE_EVENT_REFUSED)
        g_string_append_printf(out, ",\"reason\":\"%s\"", word_for(event.reason));
    g_string_append(out, "}\n");
}
