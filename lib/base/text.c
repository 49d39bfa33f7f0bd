#include "base/text.h"

#include "base/scan.h"

static void append_escape(GString *out, unsigned char byte)
{
    static const char plain[] = "\"\\\n\r\t";
    static const char escaped[] = "\"\\nrt";
    const char *known = memchr(plain, byte, sizeof plain - 1);

    if (known) {
        g_string_append_c(out, '\\');
        g_string_append_c(out, escaped[known - plain]);
    } else {
        g_string_append_printf(out, "\\u%04x", byte);
    }
}

void text_append_json(GString *out, struct span text)
{
    const char *end = text.data + text.length;
    const char *pending = text.data;

    g_string_append_c(out, '"');
    for (const char *at = text.data; at < end; at++) {
        unsigned char byte = (unsigned char)*at;

        if (G_LIKELY(byte >= ' ' && byte != '"' && byte != '\\' && byte != 0x7f))
            continue;
        span_append(out, span_between(pending, at));
        append_escape(out, byte);
        pending = at + 1;
    }
    span_append(out, span_between(pending, end));
    g_string_append_c(out, '"');
}

void text_append_member(GString *out, const char *name, const char *text)
{
    g_string_append_printf(out, ",\"%s\":", name);
    if (text)
        text_append_json(out, span_of(text));
    else
        g_string_append(out, "null");
}

/* Avoid printf, which would be a third of the cost of writing an envelope with its two integers. */
void text_append_integer(GString *out, int64_t value)
{
    char digits[24];
    char *start = digits + sizeof digits;
    uint64_t rest = value < 0 ? -(uint64_t)value : (uint64_t)value;

    do {
        *--start = (char)('0' + rest % 10);
        rest /= 10;
    } while (rest);
    if (value < 0)
        *--start = '-';
    span_append(out, span_between(start, digits + sizeof digits));
}

bool text_is_utf8(struct span text)
{
    const char *end = text.data + text.length;
    const char *at = text.data;

    while (!g_utf8_validate_len(at, (size_t)(end - at), &at)) {
        if (*at++ != '\0')
            return false;
    }
    return true;
}

bool text_is_name(const char *text, size_t most)
{
    return *text && strlen(text) <= most && g_utf8_validate(text, -1, NULL);
}

bool text_is_secret(struct span given, struct span secret)
{
    volatile unsigned difference = given.length != secret.length;

    for (size_t i = 0; i < given.length && secret.length; i++)
        difference |= (unsigned char)(given.data[i] ^ secret.data[i % secret.length]);
    return !difference;
}

static bool changes_direction(gunichar character)
{
    return (character >= 0x202a && character <= 0x202e) ||
           (character >= 0x2066 && character <= 0x2069);
}

void text_append_printable(GString *out, struct span text)
{
    const char *end = text.data + text.length;

    for (const char *at = text.data; at < end;) {
        gunichar character = g_utf8_get_char_validated(at, end - at);

        if (!g_unichar_validate(character) || character < ' ' || character == 0x7f) {
            if (*at == '\n')
                g_string_append(out, "\\n");
            else
                g_string_append_printf(out, "\\x%02x", (unsigned char)*at);
            at++;
            continue;
        }
        if (g_unichar_iscntrl(character) || changes_direction(character))
            g_string_append_printf(out, "\\u%04x", character);
        else
            g_string_append_unichar(out, character);
        at = g_utf8_next_char(at);
    }
}

/* GLib's decoder skips invalid characters, which would silently change the bytes. */
static bool is_base64(struct span text)
{
    size_t digits = 0;
    size_t padding = 0;

    for (size_t i = 0; i < text.length; i++) {
        char byte = text.data[i];

        if (byte == '=')
            padding++;
        else if (!padding && (g_ascii_isalnum(byte) || byte == '+' || byte == '/'))
            digits++;
        else if (!scan_is_space(byte))
            return false;
    }
    return padding <= 2 && (digits + padding) % 4 == 0;
}

bool text_decode_base64(struct span *text)
{
    if (!is_base64(*text))
        return false;
    if (text->length < 4)
        text->length = 0;
    else
        g_base64_decode_inplace((char *)text->data, &text->length);
    return true;
}
