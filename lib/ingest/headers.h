/* Reading and editing a message's headers. */
#pragma once

#include "message/message.h"

/*
 * Join the members of two JSON objects into one object in `arena`, leaving out those named
 * `without`. Any of these three arguments may be NULL. Returns NULL if no members are left.
 */
const char *headers_join(const char *first, const char *second, const char *without,
                         GStringChunk *arena);

/* Whether the message has a header with exactly this name. */
bool headers_have(const struct message *message, const char *name);

/* Whether a JSON object, which may be NULL, has a member of this name in any letter case. */
bool headers_have_any_case(const char *headers, const char *name, GStringChunk *arena);

/* The member of `message` into which a transport moves a header with this name, or NULL. */
const char **headers_member(const struct message *message, const char *name);

/*
 * Find the last header with exactly this name, or else the last that matches in any letter case.
 * Failing both, find the CloudEvent attribute or the member into which a transport moves such a
 * header. `value` is JSON, and may point into `arena`.
 */
bool headers_find(const struct message *message, const char *name, GStringChunk *arena,
                  struct span *value);
