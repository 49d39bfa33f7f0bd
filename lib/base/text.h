/* Checking and decoding text, and escaping it for JSON and for a terminal. */
#pragma once

#include "base/span.h"

#include <stdint.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* Append `text`, which must be UTF-8 and may hold NUL, as a JSON string. */
void text_append_json(GString *out, struct span text);

/* Append a comma and a member of a JSON object, whose value is `text`, or null for NULL. */
void text_append_member(GString *out, const char *name, const char *text);

void text_append_integer(GString *out, int64_t value);

/* True for UTF-8, NUL included. */
bool text_is_utf8(struct span text);

/* True for 1 to `most` bytes of UTF-8. */
bool text_is_name(const char *text, size_t most);

/* Whether `given` equals `secret`. The time taken depends only on the length of `given`. */
bool text_is_secret(struct span given, struct span secret);

/* Append any bytes, escaping control characters, direction overrides and bad UTF-8, as in \x1b. */
void text_append_printable(GString *out, struct span text);

/*
 * Decode base64 in place: `text` must be writable and end in NUL. If it is not base64, return false
 * and leave it unchanged.
 */
bool text_decode_base64(struct span *text);
