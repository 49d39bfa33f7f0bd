/*
 * Turning an envelope into what a broker is sent, which is the reverse of a delivery. A parcel is
 * one message that is being published. This does no I/O.
 */
#pragma once

#include "transport/header.h"

/* What a broker's headers can hold. */
struct parcel_rules {
    size_t max_headers;       /* 0 for any number */
    bool typed;               /* integers and booleans come back as they went */
    bool needs_remainder;     /* always send HEADER_REMAINDER, to override the broker's key */
    const char *event_prefix; /* for a CloudEvent's attributes; NULL for AMQP's cloudEvents_ */
    bool (*accepts)(const struct header *header); /* which headers it takes; NULL for all */
};

struct parcel {
    struct message message; /* its payload is the body */
    GStringChunk *arena;

    /* Used by publisher.c. */
    GList place;  /* in one of its queues */
    bool suspect; /* it was in flight when the broker refused a message, so it is sent alone */

    /* Used by the driver, from when the parcel is sent until it is answered. */
    uint64_t tag;
    const char *failure;
};

/* Returns a parcel even for a bad line, which sets `error`, so that its seq can be answered. */
struct parcel *parcel_parse(struct span line, GError **error);

void parcel_free(struct parcel *parcel);

/* The headers to send, as struct header. The caller frees the array; the parcel owns the text. */
GArray *parcel_headers(struct parcel *parcel, const struct parcel_rules *rules);

/*
 * The parcel's CloudEvent attributes with no prefix, in an array like that of parcel_headers(). A
 * message that did not arrive as an event gets its own id, and its inbox and tenant as the source.
 */
GArray *parcel_attributes(struct parcel *parcel);

/* A header's value for a broker that has only text: a string unquoted, or else the JSON. */
struct span parcel_text(struct parcel *parcel, struct span value);

/* Whether a header's value is an integer that survives a round trip through int64_t unchanged. */
bool parcel_integer(struct span value, int64_t *integer);

/* The message's content type, else application/json for JSON, else NULL. */
const char *parcel_content_type(const struct parcel *parcel);

/* A digest of the tenant and `text` in 64 hex digits, for brokers that limit ids and keys. */
const char *parcel_digest(struct parcel *parcel, const char *text);

/*
 * 64 hex digits for brokers that drop duplicates. They are the same each time this message is sent,
 * and differ for any other, even one with the same id in another inbox or database.
 */
const char *parcel_fingerprint(struct parcel *parcel);
