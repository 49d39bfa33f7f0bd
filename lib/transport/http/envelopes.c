#include "transport/http/envelopes.h"

#include "base/text.h"
#include "message/envelope.h"
#include "message/foreign.h"
#include "transport/gzip.h"

static void append_quarantined(GString *out, struct span text, const char *cause)
{
    struct message message = {.payload = text};

    message.payload_kind = text_is_utf8(text) ? PAYLOAD_TEXT : PAYLOAD_BYTES;
    envelope_append_open(out, &message);
    text_append_json(g_string_append(out, ",\"quarantine\":"), span_of(cause));
    g_string_append(out, "}\n");
}

/*
 * Not every line can be passed on as it is, since each must get exactly one receipt. A line with no
 * payload could be taken for a source's event, which gets none. A dead letter as it is listed, with
 * its reason, may stand for several invalid inputs, which would get one each.
 */
static void append_envelope(GString *out, struct span text, GStringChunk *arena)
{
    g_autoptr(GError) error = NULL;
    struct message message;
    struct span reason;

    if (!envelope_parse(text, arena, &message, NULL, &error)) {
        append_quarantined(out, text, error->message);
    } else if (message.payload_kind == PAYLOAD_NONE) {
        append_quarantined(out, text, "no payload");
    } else if (scan_member(text, "reason", &reason)) {
        envelope_append(out, &message);
    } else {
        span_append(out, message_keep_json(arena, text));
        g_string_append_c(out, '\n');
    }
    g_string_chunk_clear(arena);
}

/* The object or array that `text` begins with. `data` is NULL if there is no valid one. */
static struct span leading_value(struct span text)
{
    struct scan scan;
    struct span name;
    struct span member;

    if (!scan_open(&scan, text, '{') && !scan_open(&scan, text, '['))
        return (struct span){0};
    while (scan_next(&scan, &name, &member))
        continue;
    return scan.problem ? (struct span){0} : span_between(text.data, scan.at);
}

/*
 * Take the next object or array off `*rest`, or else the next line. After a line that is not valid,
 * values may no longer span lines. Otherwise each bad line could cause a scan to the end of the
 * body.
 */
static bool next_value(struct span *rest, bool *by_lines, struct span *value)
{
    struct span text = foreign_skip_marks(*rest);
    const char *end = text.data + text.length;
    const char *newline = *by_lines ? memchr(text.data, '\n', text.length) : NULL;
    struct span line = span_between(text.data, newline ? newline : end);

    *value = leading_value(line);
    if (!value->data && !*by_lines) {
        *by_lines = true;
        return next_value(rest, by_lines, value);
    }
    if (!value->data)
        *value = line;
    *rest = span_between(value->data + value->length, end);
    return value->length;
}

static size_t append_envelopes(GString *out, struct span body)
{
    g_autoptr(GStringChunk) arena = g_string_chunk_new(1024);
    bool by_lines = false;
    size_t count = 0;
    struct span value;
    struct span checked;
    struct scan scan;

    while (count <= REQUEST_MAX_MESSAGES && next_value(&body, &by_lines, &value)) {
        if (!scan_open(&scan, value, '[') || !scan_value(value, &checked, NULL)) {
            append_envelope(out, scan_trim(value), arena);
            count++;
            continue;
        }
        for (; count <= REQUEST_MAX_MESSAGES && scan_next(&scan, NULL, &value); count++)
            append_envelope(out, value, arena);
    }
    return count;
}

size_t envelopes_append(const struct request *request, const struct delivery_rules *rules,
                        GString *out)
{
    struct span body = span_of_string(request->body);
    g_autoptr(GString) plain = g_string_new(NULL);
    g_autoptr(GError) error = NULL;

    if (!gzip_begins(body))
        return append_envelopes(out, body);
    if (gzip_decode(body, (size_t)rules->max_bytes, plain, &error))
        return append_envelopes(out, span_of_string(plain));
    g_prefix_error(&error, "the body ");
    append_quarantined(out, body, error->message);
    return 1;
}
