/*
 * A JSON scanner that builds nothing. It checks text and hands out spans of it, so that a payload
 * keeps every token as it came. Errors are INBOX_ERROR_DATA.
 */
#pragma once

#include "base/error.h"
#include "base/limits.h"
#include "base/span.h"

/* A walk over the members of an object or the elements of an array. */
struct scan {
    const char *start;
    const char *at;
    const char *end;
    const char *problem;
    char closer;
    bool first;
    bool closed;
};

/* Check that `text` is one JSON value, and set `value` to it without the surrounding space. */
bool scan_value(struct span text, struct span *value, GError **error);

/* Start a walk. False if `text` does not begin with `opener`, which is '{' or '['. */
bool scan_open(struct scan *scan, struct span text, char opener);

/*
 * Validate and return the next member or element. `name` is set to a string token, quotes included,
 * and is left alone for an array. False at the end, and at the first syntax error; scan_finish()
 * tells which.
 */
bool scan_next(struct scan *scan, struct span *name, struct span *value);

/* True if the walk ended at the closing bracket, with only space after it. */
bool scan_finish(struct scan *scan, GError **error);

/* Whether a string token, once decoded, equals `text`. */
bool scan_string_is(struct span token, const char *text);

/* Find the last member with this name in `object`, which must already be validated. */
bool scan_member(struct span object, const char *name, struct span *value);

/* Decode a string token into `arena`. It may hold NUL. False if it has half a surrogate pair. */
bool scan_string(struct span token, GStringChunk *arena, struct span *text);

/*
 * A string's text, or a number as it was written, in `arena`. Other values, and strings that a C
 * string cannot hold, are an error. Its text has no subject, so prefix it with the value's name.
 */
const char *scan_text(struct span token, GStringChunk *arena, GError **error);

/* Append a validated value with no space between its tokens. */
void scan_append_compact(GString *out, struct span value);

static inline bool scan_is_space(char byte)
{
    return byte == ' ' || byte == '\n' || byte == '\r' || byte == '\t';
}

static inline bool scan_is_number(struct span token)
{
    return token.data[0] == '-' || g_ascii_isdigit(token.data[0]);
}

/* `text` without the JSON space around it. */
struct span scan_trim(struct span text);
