#include "message/content.h"

#include "base/scan.h"
#include "base/text.h"

/* The most levels of JSON within strings that are unescaped. The bound keeps the cost linear. */
#define MAX_ESCAPINGS 8

#define UNIT_LENGTH 6 /* of \uXXXX */

/* The UTF-16 unit that `at` spells as \uXXXX, or -1. */
static int read_unit(const char *at, const char *end)
{
    int unit = 0;

    if (end - at < UNIT_LENGTH || at[0] != '\\' || at[1] != 'u')
        return -1;
    for (int i = 2; i < UNIT_LENGTH; i++) {
        if (!g_ascii_isxdigit(at[i]))
            return -1;
        unit = unit * 16 + g_ascii_xdigit_value(at[i]);
    }
    return unit;
}

/* Append what the backslash at `at` stands for, and return what follows. */
static const char *append_escape(GString *out, const char *at, const char *end)
{
    static const char letters[] = "\"\\/bfnrt";
    static const char meanings[] = "\"\\/\b\f\n\r\t";
    const char *letter = at + 1 < end && at[1] ? strchr(letters, at[1]) : NULL;
    int unit = read_unit(at, end);
    int low = unit >= 0xd800 && unit < 0xdc00 ? read_unit(at + UNIT_LENGTH, end) : -1;

    if (low >= 0xdc00 && low < 0xe000) {
        g_string_append_unichar(out, (gunichar)(0x10000 + (unit - 0xd800) * 0x400 + low - 0xdc00));
        return at + UNIT_LENGTH + UNIT_LENGTH;
    }
    if (unit >= 0) {
        g_string_append_unichar(out, (gunichar)unit);
        return at + UNIT_LENGTH;
    }
    g_string_append_c(out, letter ? meanings[letter - letters] : '\\');
    return at + (letter ? 2 : 1);
}

/*
 * Decode JSON escapes without a parser, since quarantined JSON may be broken, and an error may
 * quote only a fragment.
 */
static GString *unescape(struct span text)
{
    GString *plain = g_string_sized_new(text.length);
    const char *at = text.data;
    const char *end = at + text.length;

    for (const char *backslash; (backslash = memchr(at, '\\', (size_t)(end - at)));) {
        span_append(plain, span_between(at, backslash));
        at = append_escape(plain, backslash, end);
    }
    span_append(plain, span_between(at, end));
    return plain;
}

static bool has(struct span text, const char *part)
{
    return memmem(text.data, text.length, part, strlen(part));
}

/*
 * Whether `text` contains `part`, literally or after unescaping. Many JSON writers escape a name
 * such as José. JSON within a string has one more level of escapes, and is recognized by its
 * escaped quotes.
 */
static bool holds(struct span text, const char *part)
{
    g_autoptr(GString) plain = NULL;
    bool may_be_json = true;

    for (int round = 0; !has(text, part); round++) {
        GString *next;

        if (round == MAX_ESCAPINGS || !may_be_json || !has(text, "\\"))
            return false;
        may_be_json = has(text, "\\\"") || has(text, "\\u0022");
        next = unescape(text);
        if (plain)
            g_string_free(plain, true);
        plain = next;
        text = span_of_string(plain);
    }
    return true;
}

static bool member_holds(const char *member, const char *part)
{
    return member && holds(span_of(member), part);
}

/* A quarantined payload may be a whole envelope or CloudEvent, with its body in base64. */
static bool encoded_body_holds(struct span json, const char *part)
{
    g_autoptr(GStringChunk) arena = NULL;
    struct span token;
    struct span body;

    if (!has(json, "_base64\"") ||
        !(scan_member(json, "payload_base64", &token) || scan_member(json, "data_base64", &token)))
        return false;
    arena = g_string_chunk_new(1024);
    return token.data[0] == '"' && scan_string(token, arena, &body) && text_decode_base64(&body) &&
           holds(body, part);
}

static bool payload_holds(enum payload_kind kind, struct span payload, const char *part)
{
    return kind != PAYLOAD_NONE &&
           (holds(payload, part) || (kind == PAYLOAD_JSON && encoded_body_holds(payload, part)));
}

/* Search only the text of each error. The times and attempts beside it come from the toolkit. */
static bool some_error_holds(const char *errors, const char *part)
{
    struct scan scan;
    struct span entry;
    struct span error;

    if (!errors || !scan_open(&scan, span_of(errors), '['))
        return false;
    while (scan_next(&scan, NULL, &entry)) {
        if (scan_member(entry, "error", &error) && holds(error, part))
            return true;
    }
    return false;
}

bool content_holds(const struct listing *listing, const char *text)
{
    const struct message *message = &listing->message;

    for (const struct message_field *field = message_fields; field->name; field++) {
        if (member_holds(*message_field(message, field), text))
            return true;
    }
    return member_holds(message->version, text) || member_holds(message->headers, text) ||
           payload_holds(message->payload_kind, message->payload, text) ||
           payload_holds(listing->original_kind, listing->original, text) ||
           member_holds(listing->result, text) || some_error_holds(listing->errors, text);
}

bool content_identity_holds(const struct message *message, const char *text)
{
    return member_holds(message->id, text) || member_holds(message->tenant, text);
}

bool content_as_json(enum payload_kind kind, struct span payload, struct span *json)
{
    const size_t mark = strlen(BYTE_ORDER_MARK);

    *json = payload;
    if (kind == PAYLOAD_NONE || kind == PAYLOAD_JSON)
        return kind == PAYLOAD_JSON;
    if (payload.length >= mark && memcmp(payload.data, BYTE_ORDER_MARK, mark) == 0)
        payload = (struct span){payload.data + mark, payload.length - mark};
    return scan_value(payload, json, NULL);
}

bool content_equals(struct span token, const char *value)
{
    g_autoptr(GString) found = g_string_new(NULL);
    g_autoptr(GString) wanted = g_string_new(NULL);
    struct span json;

    if (token.data[0] == '"' && scan_string_is(token, value))
        return true;
    if (!scan_value(span_of(value), &json, NULL))
        return false;
    if (token.data[0] == '"' && json.data[0] == '"') {
        g_autoptr(GStringChunk) arena = g_string_chunk_new(64);
        const char *text = scan_text(json, arena, NULL);

        if (text)
            return scan_string_is(token, text);
    }
    scan_append_compact(found, token);
    scan_append_compact(wanted, json);
    return g_string_equal(found, wanted);
}
