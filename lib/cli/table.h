/* Tables and prose for a terminal. Whatever the text holds, no control character gets through. */
#pragma once

#include <glib.h>
#include <stdint.h>

#define TABLE_WIDTH 80

struct table;

/* The titles end with NULL. One that begins with '>' heads a column that is aligned right. */
struct table *table_new(const char *const *titles);
void table_free(struct table *table);

typedef struct table table_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(table_t, table_free)

/* Each adds the next cell, row by row. NULL shows as a dash. */
void table_add_text(struct table *table, const char *text);
void table_add_count(struct table *table, int64_t count); /* abbreviated from a million up: 12.3M */
void table_add_age(struct table *table, int64_t ms);

/* Append the table, unless it has no rows. To fit `width`, the widest text loses its middle. */
void table_append(GString *out, const struct table *table, int width);

/* Append a paragraph within TABLE_WIDTH, with every line but the first indented. */
void paragraph_append(GString *out, const char *text);

/* An age, rounded down to whole seconds, as in "2m5s". The caller frees it. */
char *age_format(int64_t ms);

/* `text` on one line with single spaces, cut in the middle to fit `width`. The caller frees it. */
char *gist_format(const char *text, int width);

/*
 * Write a line of JSON to stdout. On a terminal, also escape the control characters that JSON
 * allows unescaped.
 */
void json_line_print(const GString *json);
