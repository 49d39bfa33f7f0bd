/*
 * Other systems' envelopes. inbox-transports(7) has the mappings.
 *
 * Each parser fills `message`, with its text in `arena`, and puts what has no member of its own in
 * the headers. Limits are left for message_check(). Errors are INBOX_ERROR_DATA, and after one
 * `message` still has every member that could be read.
 */
#pragma once

#include "message/message.h"

#define FOREIGN_EVENT_TYPE "application/cloudevents+json"
#define FOREIGN_EVENT_EXPIRY "expirytime"

typedef bool foreign_parser(struct span text, GStringChunk *arena, struct message *message,
                            GError **error);

/* A CloudEvent 1.0 in the JSON format. The id is its source, a space, and its id. */
bool foreign_parse_cloudevent(struct span text, GStringChunk *arena, struct message *message,
                              GError **error);

/* The JSON envelope of MassTransit. */
bool foreign_parse_masstransit(struct span text, GStringChunk *arena, struct message *message,
                               GError **error);

/* The parser for bodies of this content type. NULL if the type is NULL or is not an envelope's. */
foreign_parser *foreign_parser_for(const char *content_type);

/* Whether a content type, which may be NULL, is that of a JSON array of CloudEvents. */
bool foreign_is_batch(const char *content_type);

/* Whether a body of this content type may be JSON: the type is a JSON type, or is NULL. */
bool foreign_may_be_json(const char *content_type);

/* `text` without any leading space, byte order marks and record separators (RFC 7464). */
struct span foreign_skip_marks(struct span text);

/* The JSON value in `text` after foreign_skip_marks(), or "" if the rest is not one value. */
struct span foreign_json(struct span text);

/* The type that one of MassTransit's URNs stands for. It points into `urn`. */
const char *foreign_masstransit_type(const char *urn);

/*
 * Parse a .NET TimeSpan as LiteBus does: [-][D.]HH:MM[:SS[.F]], or a whole number. The number is
 * days if a TimeSpan can hold that many, and otherwise ticks of 100 ns. False for any other text,
 * and for a duration above DURATION_MAX_MS.
 */
bool foreign_parse_timespan(const char *text, int64_t *ms);
