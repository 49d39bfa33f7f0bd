/*
 * A reference is the part of a line on stdin that identifies a message. The seq finds the message,
 * but a seq is unique only in one database, so the other members must agree with what is stored. No
 * I/O.
 */
#pragma once

#include "message/message.h"

/* It owns nothing. A member that the line lacks is NULL or 0, and agrees with anything. */
struct reference {
    int64_t line; /* the line number */
    int64_t seq;
    const char *inbox;
    const char *tenant;
    const char *id;
    int64_t accepted_at_us;
};

/* Set every member but `line`, with the strings in `arena`. Fails with INBOX_ERROR_DATA. */
bool reference_parse(struct span line, GStringChunk *arena, struct reference *reference,
                     GError **error);

/* Whether the reference names an inbox other than `inbox`. Never true if `inbox` is NULL. */
bool reference_is_foreign(const struct reference *reference, const char *inbox);

/* Whether it has neither an id nor a time, which would reveal a line from another database. */
bool reference_is_bare(const struct reference *reference);

/* Fail with INBOX_ERROR_DATA unless the reference agrees with the message that has its seq. */
bool reference_check(const struct reference *reference, const struct message *stored,
                     GError **error);
