/*
 * Undoing what an editor such as jq 1.6 did to numbers that it was not asked to change. Such an
 * editor holds each number as a double, and so prints 9007199254740993 as 9007199254740992, and
 * 19.990 as 19.99. No I/O.
 */
#pragma once

#include "base/error.h"
#include "base/span.h"

/* What was undone. The tokens point into the texts that were given to rounding_undo(). */
struct rounding {
    guint count;
    /* An example: the first number whose value had changed, or else the first. */
    struct span stored;
    struct span edited;
};

/*
 * Append `edited` to `out`, putting back the stored token wherever a number is only a rounding of
 * it. If `rounding->count` is 0, nothing was appended. The texts must be valid JSON. `spare` is
 * other stored JSON from which the editor could have copied long numbers, and may be empty.
 *
 * Fails with INBOX_ERROR_DATA if a number could be the rounding of several stored numbers that
 * differ in value, and its place does not tell which.
 */
bool rounding_undo(struct span edited, struct span stored, struct span spare, GString *out,
                   struct rounding *rounding, GError **error);
