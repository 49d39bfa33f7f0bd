/* An id that is made of several parts. */
#pragma once

#include <glib.h>

/*
 * Join the NULL-terminated `parts` with spaces, in `arena`. In all parts but the last, spaces and
 * backslashes are escaped with a backslash, so that different parts never give the same id.
 */
const char *identity_join(const char *const *parts, GStringChunk *arena);
