/* Making a dead letter of an invalid input. inbox-envelope(5) specifies its id and headers. */
#pragma once

#include "ingest/settings.h"
#include "store/accept.h"

/* The headers that a letter gains. */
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
 * `arrival` holds what mapper_read() could make of `input`. The letter's text goes in `arena`. An
 * input that is an invalid letter already stays that letter.
 */
void quarantine_input(struct arrival *arrival, struct span input, enum input_format format,
                      struct origin origin, const char *cause, GStringChunk *arena);

/* For a line of text or a part of a payload, which the letter keeps as the payload that it is. */
void quarantine_body(struct arrival *arrival, struct origin origin, const char *cause,
                     GStringChunk *arena);

/* For what the database will not take: any member may be at fault, so all go into the payload. */
void quarantine_message(struct arrival *arrival, struct origin origin, const char *cause,
                        GStringChunk *arena);

/* Record a source's objection in the headers, so that the message's letter has it. */
void quarantine_add_objection(struct message *message, const char *cause, GStringChunk *arena);

/* Remove that record, and return its text. NULL if there is none. */
const char *quarantine_take_objection(struct message *message, GStringChunk *arena);

/* Whether `message`, read from `envelope`, is an invalid letter as a listing shows it. */
bool quarantine_is_letter(const struct message *message, struct span envelope);

/*
 * Give a letter the id and the headers that its message had. True if its payload is the whole
 * input, and then `format` is set if the letter names a known one.
 */
bool quarantine_undo(struct message *letter, enum input_format *format, GStringChunk *arena);
