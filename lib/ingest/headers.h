/* Reading and editing a message's headers. */
#pragma once

#include "message/message.h"

/*
 * The members of two JSON objects, but those named `without`, as one object in `arena`. Any of the
 * three may be NULL, and so is a result with no members.
 */
const char *headers_join(const char *first, const char *second, const char *without,
                         GStringChunk *arena);

/* Whether it has a header of exactly this name. */
bool headers_have(const struct message *message, const char *name);

/* Whether a JSON object, which may be NULL, has a member of this name in any letter case. */
bool headers_have_any_case(const char *headers, const char *name, GStringChunk *arena);

/* The member that a transport makes of a header with this name in this message, or NULL. */
const char **headers_member(const struct message *message, const char *name);

/*
 * The last header with this name, else the last with it in another letter case, else the attribute
 * or member that a transport makes of such a header. `value` is JSON, which may be in `arena`.
 */
bool headers_find(const struct message *message, const char *name, GStringChunk *arena,
                  struct span *value);
