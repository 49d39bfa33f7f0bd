/* An input that stands for several values: a line for each, and the rest for the last. */
#pragma once

#include "fuzz.h"

/* Take a line off `*rest`, as a header's value: a copy in `arena` that ends at its first NUL. */
static inline const char *fuzz_field(struct span *rest, GStringChunk *arena)
{
    const char *end = rest->data + rest->length;
    const char *newline = memchr(rest->data, '\n', rest->length);
    struct span line = span_between(rest->data, newline ? newline : end);

    *rest = span_between(newline ? newline + 1 : end, end);
    return g_strstrip((char *)span_keep(arena, line).data);
}
