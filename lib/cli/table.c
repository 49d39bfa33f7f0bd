#include "cli/table.h"

#include "base/text.h"
#include "base/units.h"

#include <stdio.h>
#include <unistd.h>

#define MAX_COLUMNS 12
#define LEAST_WIDTH 8 /* of a column that is shortened */

struct table {
    int columns;
    bool right[MAX_COLUMNS];
    GPtrArray *cells; /* printable; the titles come first */
};

static char *printable(const char *text)
{
    GString *out = g_string_new(NULL);

    text_append_printable(out, span_of(text));
    return g_string_free(out, false);
}

static int character_width(const char *at)
{
    gunichar character = g_utf8_get_char(at);

    return g_unichar_iszerowidth(character) ? 0 : 1 + g_unichar_iswide(character);
}

static int width_of(const char *text)
{
    int width = 0;

    for (; *text; text = g_utf8_next_char(text))
        width += character_width(text);
    return width;
}

/* The end of the longest prefix of `text` that fits in `width` columns. */
static const char *skip_width(const char *text, int width)
{
    while (*text && (width -= character_width(text)) >= 0)
        text = g_utf8_next_char(text);
    return text;
}

static char *shorten(const char *text, int width)
{
    int excess = width_of(text) - width;
    const char *gap = skip_width(text, (width - 2) / 2);
    const char *rest = gap;

    if (excess <= 0)
        return g_strdup(text);
    for (excess += 3; excess > 0; rest = g_utf8_next_char(rest))
        excess -= character_width(rest);
    return g_strdup_printf("%.*s...%s", (int)(gap - text), text, rest);
}

struct table *table_new(const char *const *titles)
{
    struct table *table = g_new0(struct table, 1);

    table->cells = g_ptr_array_new_with_free_func(g_free);
    for (; *titles; titles++) {
        g_assert(table->columns < MAX_COLUMNS);
        table->right[table->columns++] = **titles == '>';
        table_add_text(table, *titles + (**titles == '>'));
    }
    return table;
}

void table_free(struct table *table)
{
    g_ptr_array_unref(table->cells);
    g_free(table);
}

void table_add_text(struct table *table, const char *text)
{
    g_ptr_array_add(table->cells, printable(text ? text : "-"));
}

void table_add_count(struct table *table, int64_t count)
{
    const char *unit = "MGTPE";
    double amount = (double)count / 1e6;

    for (; amount >= 999.95; unit++)
        amount /= 1000;
    g_ptr_array_add(table->cells, count < 1000000 ? g_strdup_printf("%d", (int)count)
                                                  : g_strdup_printf("%.1f%c", amount, *unit));
}

char *age_format(int64_t ms)
{
    return duration_format(MAX(ms, 0) / 1000 * 1000);
}

void table_add_age(struct table *table, int64_t ms)
{
    g_ptr_array_add(table->cells, age_format(ms));
}

/* Set the columns' widths, and return the space between them. */
static int lay_out(const struct table *table, int *widths, int room)
{
    int gaps = table->columns - 1;

    for (guint i = 0; i < table->cells->len; i++)
        widths[i % table->columns] =
            MAX(widths[i % table->columns], width_of(table->cells->pdata[i]));
    for (int i = 0; i < table->columns; i++)
        room -= widths[i];
    if (room >= 2 * gaps)
        return 2;
    for (; room < gaps; room++) {
        int widest = 0;

        for (int i = 0; i < table->columns; i++) {
            if (!table->right[i] && (table->right[widest] || widths[i] > widths[widest]))
                widest = i;
        }
        if (widths[widest] <= LEAST_WIDTH)
            break;
        widths[widest]--;
    }
    return 1;
}

void table_append(GString *out, const struct table *table, int width)
{
    int widths[MAX_COLUMNS] = {0};
    int gap = lay_out(table, widths, width);

    if (table->cells->len == (guint)table->columns)
        return;
    for (guint i = 0; i < table->cells->len; i++) {
        int column = (int)(i % table->columns);
        bool last = column == table->columns - 1;
        g_autofree char *cell = shorten(table->cells->pdata[i], widths[column]);
        int padding = widths[column] - width_of(cell);
        int before = table->right[column] ? padding : 0;

        g_string_append_printf(out, "%*s%s%*s%s", before, "", cell,
                               last ? 0 : padding - before + gap, "", last ? "\n" : "");
    }
}

void paragraph_append(GString *out, const char *text)
{
    g_autofree char *safe = printable(text);

    for (const char *rest = safe; *rest;) {
        const char *indent = rest == safe ? "" : "  ";
        const char *end = skip_width(rest, TABLE_WIDTH - (int)strlen(indent));
        const char *space = *end ? memrchr(rest, ' ', (size_t)(end - rest) + 1) : NULL;

        if (space && space > rest)
            end = space;
        g_string_append_printf(out, "%s%.*s\n", indent, (int)(end - rest), rest);
        rest = end + (*end == ' ');
    }
}

char *gist_format(const char *text, int width)
{
    g_autoptr(GString) line = g_string_new(NULL);
    g_autofree char *safe = NULL;

    for (; *text; text++) {
        if (!g_ascii_isspace(*text))
            g_string_append_c(line, *text);
        else if (line->len && text[1] && !g_ascii_isspace(text[1]))
            g_string_append_c(line, ' ');
    }
    safe = printable(line->str);
    return shorten(safe, width);
}

/*
 * In a line of JSON, a raw tab can only be between tokens, so it becomes a space. Other control
 * characters can only be within strings, so they are escaped.
 */
static void print_escaped(const char *json)
{
    g_autoptr(GString) shown = g_string_new(NULL);

    for (const char *at = json; *at; at = g_utf8_next_char(at)) {
        if (*at == '\t')
            g_string_append_c(shown, ' ');
        else if (*at == 0x7f)
            g_string_append(shown, "\\u007f");
        else
            text_append_printable(shown, span_between(at, g_utf8_next_char(at)));
    }
    puts(shown->str);
}

void json_line_print(const GString *json)
{
    static int terminal = -1;

    if (terminal < 0)
        terminal = isatty(STDOUT_FILENO);
    if (terminal)
        print_escaped(json->str);
    else
        puts(json->str);
}
