/* The headers that stand for an envelope's members on a broker. inbox-transports(7) lists them. */
#pragma once

#include "message/message.h"

#define HEADER_ID "litebus-message-id"
#define HEADER_TENANT "tenant-id"
#define HEADER_VERSION "litebus-contract-version"
#define HEADER_IDEMPOTENCY_KEY "litebus-idempotency-key"
#define HEADER_TRACE_CONTEXT "litebus-trace-context"
#define HEADER_VISIBLE_AFTER "litebus-visible-after"
#define HEADER_VISIBLE_AFTER_DELAY "litebus-visible-after-delay"
#define HEADER_ENCODING "litebus-content-encoding"
#define HEADER_OLD_CONTENT_TYPE "ContentType"

/*
 * The remainder: a header whose value is an envelope with the members that other headers cannot
 * carry exactly. If that envelope has a payload, it is a placeholder that only shows whether the
 * body is JSON, text or bytes.
 */
#define HEADER_REMAINDER "inbox-envelope"

struct header {
    const char *name;  /* UTF-8 */
    struct span value; /* JSON */
};

/* The headers that each carry one text member, most important first. An empty entry ends them. */
extern const struct message_field header_members[];

/* Whether a source gives a special meaning to a header with this name. */
bool header_is_reserved(const char *name);

/* The last header with exactly this name, or else the last in any letter case, or else NULL. */
struct header *header_find(const GArray *headers, const char *name);

/* A header's string or number as text, in `arena`. NULL for no header, "" or any other value. */
const char *header_text(const struct header *header, GStringChunk *arena);

/* Whether a header says that the body is compressed with gzip. */
bool header_announces_gzip(const struct header *header);

/* What follows the prefix in the name of a CloudEvent's attribute. NULL if it has no prefix. */
const char *header_attribute(const char *name);

/*
 * Whether a message with these headers is a CloudEvent that has been unpacked: its attributes are
 * among the headers with no prefix, and its payload is the event's data.
 */
bool header_is_event(const struct message *message, const GArray *headers, GStringChunk *arena);

/* A version header's text as JSON, in `arena`: a number if it is a plain integer, or a string. */
const char *header_version(const char *text, GStringChunk *arena);

/* Append the members of a valid JSON object, which may be NULL, to an array of struct header. */
void header_split(GArray *headers, const char *object, GStringChunk *arena);

/* Append a header to a JSON object. `object` starts empty, and the caller adds the final }. */
void header_append(GString *object, const struct header *header);
