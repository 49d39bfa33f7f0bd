/* A place in a JSON payload: `.order.lines[0].sku` as in jq, or `/order/lines/0/sku` (RFC 6901). */
#pragma once

#include "base/error.h"
#include "base/span.h"

/*
 * Split a path into its steps, to be freed with g_strfreev(). Text that is not a path, such as `.a
 * // .b`, is INBOX_ERROR_USAGE.
 */
char **path_parse(const char *text, GError **error);

/*
 * Find the value at `path` in a validated JSON value. False if there is none. A path may descend
 * into a string that holds an object or an array. The string is then decoded into `arena`, and
 * `value` may point there.
 */
bool path_follow(char *const *path, struct span json, GStringChunk *arena, struct span *value);

/*
 * If the validated `value` is a string that holds an object or an array, return that object or
 * array, decoded into `arena`. Otherwise return `value`.
 */
struct span path_open_string(struct span value, GStringChunk *arena);
