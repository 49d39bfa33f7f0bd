/* Putting text where it must stay text: in JSON, and on a terminal. */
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

/* Whether two texts are the same, in a time that depends only on the length of the first. */
bool text_is_secret(struct span given, struct span secret);

/* Append any bytes with controls, direction overrides and bad UTF-8 spelt out, as in \x1b. */
void text_append_printable(GString *out, struct span text);

/* Decode in place: `text` is writable and ends in NUL. False, and unchanged, if not base64. */
bool text_decode_base64(struct span *text);
