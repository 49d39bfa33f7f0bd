#include "base/scan.h"

#include <jansson.h>

static bool skip_value(struct scan *scan, int depth);

static bool fault(struct scan *scan, const char *problem)
{
    scan->problem = scan->at < scan->end ? problem : "not JSON: it ends too soon";
    return false;
}

/* The next byte, or NUL at the end. */
static inline char peek(const struct scan *scan)
{
    return scan->at < scan->end ? *scan->at : '\0';
}

static inline void skip_space(struct scan *scan)
{
    while (scan_is_space(peek(scan)))
        scan->at++;
}

static inline bool take(struct scan *scan, char byte)
{
    if (peek(scan) != byte)
        return false;
    scan->at++;
    return true;
}

static bool skip_escape(struct scan *scan)
{
    if (take(scan, 'u')) {
        for (int digit = 0; digit < 4; digit++, scan->at++) {
            if (!g_ascii_isxdigit(peek(scan)))
                return fault(scan, "not JSON: \\u needs four hex digits");
        }
        return true;
    }
    if (!peek(scan) || !strchr("\"\\/bfnrt", peek(scan)))
        return fault(scan, "not JSON: unknown escape in a string");
    scan->at++;
    return true;
}

static bool skip_string(struct scan *scan)
{
    const char *start = ++scan->at;
    unsigned char seen = 0;

    for (;;) {
        const char *at = scan->at;

        while (at < scan->end && (unsigned char)*at >= ' ' && *at != '"' && *at != '\\')
            seen |= (unsigned char)*at++;
        scan->at = at;
        if (peek(scan) == '"')
            break;
        if (!take(scan, '\\'))
            return fault(scan, "not JSON: a control character or line break in a string");
        if (!skip_escape(scan))
            return false;
    }
    if (seen & 0x80 && !g_utf8_validate_len(start, (size_t)(scan->at - start), &scan->at))
        return fault(scan, "not UTF-8 (convert it with iconv): a bad byte in a string");
    scan->at++;
    return true;
}

static bool skip_digits(struct scan *scan)
{
    if (!g_ascii_isdigit(peek(scan)))
        return fault(scan, "not JSON: a number lacks a digit");
    while (g_ascii_isdigit(peek(scan)))
        scan->at++;
    return true;
}

static bool skip_number(struct scan *scan)
{
    take(scan, '-');
    if (!take(scan, '0') && !skip_digits(scan))
        return false;
    if (take(scan, '.') && !skip_digits(scan))
        return false;
    if (!take(scan, 'e') && !take(scan, 'E'))
        return true;
    if (!take(scan, '+'))
        take(scan, '-');
    return skip_digits(scan);
}

static bool skip_word(struct scan *scan, const char *word)
{
    size_t length = strlen(word);

    if ((size_t)(scan->end - scan->at) < length || memcmp(scan->at, word, length) != 0)
        return fault(scan, "not JSON: expected a value");
    scan->at += length;
    return true;
}

/* Skip a member's name and colon. */
static bool skip_name(struct scan *scan, struct span *name)
{
    const char *start = scan->at;

    if (peek(scan) != '"')
        return fault(scan, "not JSON: expected a name in double quotes");
    if (!skip_string(scan))
        return false;
    *name = span_between(start, scan->at);
    skip_space(scan);
    if (!take(scan, ':'))
        return fault(scan, "not JSON: expected a colon");
    skip_space(scan);
    return true;
}

/* Move to the next value of an array or object. False after its closing bracket, or on an error. */
static bool advance(struct scan *scan, char closer, bool first, struct span *name)
{
    skip_space(scan);
    if (take(scan, closer))
        return false;
    if (!first && !take(scan, ','))
        return fault(scan, "not JSON: expected a comma or a closing bracket");
    skip_space(scan);
    return closer == ']' || skip_name(scan, name);
}

static bool skip_container(struct scan *scan, char closer, int depth)
{
    struct span name;

    if (depth >= SCAN_MAX_DEPTH)
        return fault(scan,
                     "nested deeper than the limit of " G_STRINGIFY(SCAN_MAX_DEPTH) " levels");
    scan->at++;
    for (bool first = true; advance(scan, closer, first, &name); first = false) {
        if (!skip_value(scan, depth + 1))
            return false;
    }
    return !scan->problem;
}

static bool skip_value(struct scan *scan, int depth)
{
    switch (peek(scan)) {
    case '"':
        return skip_string(scan);
    case '{':
        return skip_container(scan, '}', depth);
    case '[':
        return skip_container(scan, ']', depth);
    case 't':
        return skip_word(scan, "true");
    case 'f':
        return skip_word(scan, "false");
    case '-':
    case '0' ... '9':
        return skip_number(scan);
    default:
        return skip_word(scan, "null");
    }
}

static void begin(struct scan *scan, struct span text)
{
    *scan = (struct scan){.start = text.data, .at = text.data, .end = text.data + text.length};
    skip_space(scan);
}

/* Name a common mistake in text that looks like JSON. NULL if the fault is not one of them. */
static const char *common_mistake(const struct scan *scan)
{
    static const char *const mistakes[][2] = {
        {"NaN", "not JSON: write null or a string for the NaN"},
        {"Infinity", "not JSON: write null or a string for the Infinity"},
        {"'", "not JSON: strings take double quotes, but here is a single one"},
        {"//", "not JSON: a comment"},
        {"/*", "not JSON: a comment"},
        {"#", "not JSON: a comment"},
        {"```", "not JSON: a Markdown fence"},
    };
    struct span before = scan_trim(span_between(scan->start, scan->at));
    size_t left = (size_t)(scan->end - scan->at);

    for (size_t i = 0; i < G_N_ELEMENTS(mistakes); i++) {
        size_t length = strlen(mistakes[i][0]);

        if (left >= length && memcmp(scan->at, mistakes[i][0], length) == 0)
            return mistakes[i][1];
    }
    if (before.length && before.data[before.length - 1] == ',' &&
        (peek(scan) == '}' || peek(scan) == ']'))
        return "not JSON: a trailing comma before the bracket";
    return left == 1 && peek(scan) == ',' ? "not JSON: a trailing comma" : NULL;
}

bool scan_finish(struct scan *scan, GError **error)
{
    const char *mistake;

    if (!scan->problem) {
        skip_space(scan);
        if (scan->at == scan->end)
            return true;
        fault(scan, "not JSON: more follows the value");
    }
    mistake = common_mistake(scan);
    return error_set(error, INBOX_ERROR_DATA, "%s at byte %td", mistake ? mistake : scan->problem,
                     scan->at - scan->start + 1);
}

bool scan_value(struct span text, struct span *value, GError **error)
{
    struct scan scan;
    const char *start;

    begin(&scan, text);
    start = scan.at;
    skip_value(&scan, 0);
    *value = span_between(start, scan.at);
    return scan_finish(&scan, error);
}

bool scan_open(struct scan *scan, struct span text, char opener)
{
    begin(scan, text);
    scan->closer = opener == '{' ? '}' : ']';
    scan->first = true;
    return take(scan, opener);
}

bool scan_next(struct scan *scan, struct span *name, struct span *value)
{
    const char *start;

    if (scan->closed || !advance(scan, scan->closer, scan->first, name)) {
        scan->closed = true;
        return false;
    }
    scan->first = false;
    start = scan->at;
    scan->closed = !skip_value(scan, 0);
    *value = span_between(start, scan->at);
    return !scan->closed;
}

static struct span unquoted(struct span token)
{
    return (struct span){token.data + 1, token.length - 2};
}

static json_t *decode(struct span token)
{
    return json_loadb(token.data, token.length, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
}

static struct span span_of_json(const json_t *string)
{
    return (struct span){json_string_value(string), json_string_length(string)};
}

bool scan_string_is(struct span token, const char *text)
{
    json_auto_t *decoded = NULL;

    if (!memchr(token.data, '\\', token.length))
        return span_is(unquoted(token), text);
    decoded = decode(token);
    return decoded && span_is(span_of_json(decoded), text);
}

bool scan_member(struct span object, const char *name, struct span *value)
{
    struct scan scan;
    struct span each_name = {0};
    struct span each_value;
    bool found = false;

    if (!scan_open(&scan, object, '{'))
        return false;
    while (scan_next(&scan, &each_name, &each_value)) {
        if (scan_string_is(each_name, name)) {
            *value = each_value;
            found = true;
        }
    }
    return found;
}

bool scan_string(struct span token, GStringChunk *arena, struct span *text)
{
    json_auto_t *decoded = NULL;

    if (!memchr(token.data, '\\', token.length)) {
        *text = span_keep(arena, unquoted(token));
        return true;
    }
    decoded = decode(token);
    if (decoded)
        *text = span_keep(arena, span_of_json(decoded));
    return decoded;
}

const char *scan_text(struct span token, GStringChunk *arena, GError **error)
{
    struct span text;

    if (scan_is_number(token))
        return span_keep(arena, token).data;
    if (token.data[0] != '"')
        error_set(error, INBOX_ERROR_DATA, "must be a string or a number");
    else if (!scan_string(token, arena, &text))
        error_set(error, INBOX_ERROR_DATA, "holds half of a surrogate pair");
    else if (strlen(text.data) != text.length)
        error_set(error, INBOX_ERROR_DATA, "holds a NUL character");
    else
        return text.data;
    return NULL;
}

void scan_append_compact(GString *out, struct span value)
{
    struct scan scan;

    for (begin(&scan, value); scan.at < scan.end; skip_space(&scan)) {
        const char *start = scan.at;

        if (peek(&scan) == '"')
            skip_string(&scan);
        else
            scan.at++;
        span_append(out, span_between(start, scan.at));
    }
}

struct span scan_trim(struct span text)
{
    while (text.length && scan_is_space(text.data[0])) {
        text.data++;
        text.length--;
    }
    while (text.length && scan_is_space(text.data[text.length - 1]))
        text.length--;
    return text;
}
