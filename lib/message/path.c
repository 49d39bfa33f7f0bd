#include "message/path.h"

#include "base/scan.h"
#include "message/foreign.h"

/* Names such as content-type, @type and dc:title need no quotes, although jq would want them. */
#define PLAIN_PUNCTUATION "_-@$#:"

static bool split_pointer(const char *text, GPtrArray *steps)
{
    g_auto(GStrv) parts = g_strsplit(text, "/", -1);

    for (const char *tilde = text; (tilde = strchr(tilde, '~')); tilde++) {
        if (tilde[1] != '0' && tilde[1] != '1')
            return false;
    }
    for (char **part = parts + 1; *part; part++) {
        GString *step = g_string_new(*part);

        g_string_replace(step, "~1", "/", 0);
        g_string_replace(step, "~0", "~", 0);
        g_ptr_array_add(steps, g_string_free(step, false));
    }
    return true;
}

static bool is_plain(gunichar character)
{
    if (character >= 0x80)
        return !g_unichar_isspace(character);
    return g_ascii_isalnum(character) || (character && strchr(PLAIN_PUNCTUATION, (int)character));
}

/* Each of these readers adds one step and returns what follows it, or NULL if there is none. */

static const char *read_plain(const char *text, GPtrArray *steps)
{
    const char *end = text;

    while (is_plain(g_utf8_get_char(end)))
        end = g_utf8_next_char(end);
    /* .a-.b is a subtraction. */
    if (end == text || (end[-1] == '-' && *end == '.'))
        return NULL;
    g_ptr_array_add(steps, g_strndup(text, (size_t)(end - text)));
    return end;
}

static const char *read_quoted(const char *text, GPtrArray *steps)
{
    g_autoptr(GStringChunk) arena = g_string_chunk_new(64);
    const char *end = text + 1;
    const char *name;
    struct span token;

    while (*end && *end != '"')
        end += end[0] == '\\' && end[1] ? 2 : 1;
    if (!*end || !scan_value(span_between(text, end + 1), &token, NULL))
        return NULL;
    name = scan_text(token, arena, NULL);
    if (!name)
        return NULL;
    g_ptr_array_add(steps, g_strdup(name));
    return end + 1;
}

static const char *read_position(const char *text, GPtrArray *steps)
{
    size_t digits = strspn(text, "0123456789");

    if (!digits)
        return NULL;
    g_ptr_array_add(steps, g_strndup(text, digits));
    return text + digits;
}

static const char *read_step(const char *text, GPtrArray *steps)
{
    if (g_str_has_prefix(text, ".["))
        text++;
    if (*text == '.')
        return text[1] == '"' ? read_quoted(text + 1, steps) : read_plain(text + 1, steps);
    if (*text != '[')
        return NULL;
    text = text[1] == '"' ? read_quoted(text + 1, steps) : read_position(text + 1, steps);
    return text && *text == ']' ? text + 1 : NULL;
}

static bool split_dotted(const char *text, GPtrArray *steps)
{
    if (g_str_equal(text, "."))
        return true;
    while (text && *text)
        text = read_step(text, steps);
    return text;
}

static bool split(const char *text, GPtrArray *steps)
{
    if (!g_utf8_validate(text, -1, NULL))
        return false;
    return *text == '/' ? split_pointer(text, steps) : *text == '.' && split_dotted(text, steps);
}

char **path_parse(const char *text, GError **error)
{
    g_autoptr(GPtrArray) steps = g_ptr_array_new_with_free_func(g_free);

    if (split(text, steps)) {
        g_ptr_array_add(steps, NULL);
        return (char **)g_ptr_array_free(g_steal_pointer(&steps), false);
    }
    error_set(error, INBOX_ERROR_USAGE,
              "'%s' is not a path such as .order.id, .lines[0].\"unit price\" or /order/id%s", text,
              *text == '.' ? "; jq's operators and functions cannot be used" : "");
    return NULL;
}

static bool find_element(struct span array, const char *step, struct span *value)
{
    struct scan scan;
    guint64 position;

    if (!scan_open(&scan, array, '[') ||
        !g_ascii_string_to_unsigned(step, 10, 0, G_MAXUINT32, &position, NULL))
        return false;
    while (scan_next(&scan, NULL, value)) {
        if (position-- == 0)
            return true;
    }
    return false;
}

struct span path_open_string(struct span value, GStringChunk *arena)
{
    struct span text;
    struct span inner;

    if (value.data[0] != '"' || !scan_string(value, arena, &text))
        return value;
    inner = foreign_json(text);
    return inner.data[0] == '{' || inner.data[0] == '[' ? inner : value;
}

bool path_follow(char *const *path, struct span json, GStringChunk *arena, struct span *value)
{
    *value = json;
    for (; *path; path++) {
        struct span container = path_open_string(*value, arena);

        if (!scan_member(container, *path, value) && !find_element(container, *path, value))
            return false;
    }
    return true;
}
