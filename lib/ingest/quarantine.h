/*
 * Making a dead letter of an invalid input. inbox-envelope(5) specifies its id and headers. In this
 * code, "letter" is short for such a dead letter.
 */
#pragma once

#include "ingest/settings.h"
#include "store/accept.h"

/* The headers that quarantine adds to a dead letter. */
#define QUARANTINE_CLAIMED_ID "inbox-claimed-id"
#define QUARANTINE_INPUT_FORMAT "inbox-input-format"
#define QUARANTINE_OBJECTION "inbox-objection"

/* Where an input came from. */
struct origin {
    const char *file; /* NULL for a source */
    int64_t line;
};

/* "FILE:LINE: cause", as UTF-8 of a bounded length. The caller frees it. */
char *quarantine_describe(struct origin origin, const char *cause);

/*
 * Turn `arrival`, which holds what mapper_read() could make of `input`, into a dead letter with its
 * text in `arena`. If the input is itself an invalid dead letter from a listing, that dead letter
 * is kept instead of being wrapped in another.
 */
void quarantine_input(struct arrival *arrival, struct span input, enum input_format format,
                      struct origin origin, const char *cause, GStringChunk *arena);

/* Quarantine a line of text or an element of a payload. It stays the dead letter's payload. */
void quarantine_body(struct arrival *arrival, struct origin origin, const char *cause,
                     GStringChunk *arena);

/*
 * Quarantine a message that the database rejected. Any member may be at fault, so the whole
 * envelope becomes the dead letter's payload.
 */
void quarantine_message(struct arrival *arrival, struct origin origin, const char *cause,
                        GStringChunk *arena);

/*
 * Record an objection, a source's reason for asking that a message be quarantined. It goes in the
 * headers, so that the dead letter keeps it.
 */
void quarantine_add_objection(struct message *message, const char *cause, GStringChunk *arena);

/* Remove the objection from the headers, and return its text. NULL if there is none. */
const char *quarantine_take_objection(struct message *message, GStringChunk *arena);

/* Whether `message`, read from `envelope`, is an invalid dead letter as a listing prints it. */
bool quarantine_is_letter(const struct message *message, struct span envelope);

/*
 * Restore the id and the headers that a dead letter's original message had. Returns true if its
 * payload is the whole input; `format` is then set if the dead letter names a known format.
 */
bool quarantine_undo(struct message *letter, enum input_format *format, GStringChunk *arena);
