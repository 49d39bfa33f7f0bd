/* Bytes that something else owns. They need not end in NUL, and may hold one. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <string.h>

struct span {
    const char *data;
    size_t length;
};

static inline struct span span_of(const char *text)
{
    return (struct span){text, strlen(text)};
}

static inline struct span span_between(const char *start, const char *end)
{
    return (struct span){start, (size_t)(end - start)};
}

static inline struct span span_of_string(const GString *string)
{
    return (struct span){string->str, string->len};
}

static inline bool span_is(struct span span, const char *text)
{
    return span.length == strlen(text) && memcmp(span.data, text, span.length) == 0;
}

/* Whether `span` begins with `start`, ignoring letter case. */
static inline bool span_begins_like(struct span span, const char *start)
{
    size_t length = strlen(start);

    return span.length >= length && g_ascii_strncasecmp(span.data, start, length) == 0;
}

static inline void span_append(GString *out, struct span span)
{
    g_string_append_len(out, span.data, (gssize)span.length);
}

/* Append to a buffer that may get huge. It grows by a quarter, where GString would double it. */
static inline void span_append_sparingly(GString *out, struct span span)
{
    if (out->len + span.length >= out->allocated_len) {
        out->allocated_len = out->len + out->len / 4 + span.length + 1;
        out->str = g_realloc(out->str, out->allocated_len);
    }
    span_append(out, span);
}

/* A copy that ends in NUL and lives as long as `arena`. */
static inline struct span span_keep(GStringChunk *arena, struct span span)
{
    return (struct span){g_string_chunk_insert_len(arena, span.data, (gssize)span.length),
                         span.length};
}
