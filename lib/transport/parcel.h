/* From an envelope to what a broker is sent: the reverse of a delivery. It does no I/O. */
#pragma once

#include "transport/header.h"

/* What a broker's headers can hold. */
struct parcel_rules {
    size_t max_headers;       /* 0 for any number */
    bool typed;               /* integers and booleans come back as they went */
    bool needs_remainder;     /* the broker's own key is not the message's, even if it has none */
    const char *event_prefix; /* for a CloudEvent's attributes; NULL for AMQP's cloudEvents_ */
    bool (*accepts)(const struct header *header); /* of the message's own headers; NULL for all */
};

struct parcel {
    struct message message; /* its payload is the body */
    GStringChunk *arena;

    /* The publisher's. */
    GList place;  /* in one of its queues */
    bool suspect; /* it was on its way when the broker refused something */

    /* The transport's, from when it is sent until it is answered. */
    uint64_t tag;
    const char *failure;
};

/* Never NULL, so that a bad line can be answered by its seq; `error` tells if it is one. */
struct parcel *parcel_parse(struct span line, GError **error);

void parcel_free(struct parcel *parcel);

/* The headers to send, as struct header. Free the array; its text is the parcel's. */
GArray *parcel_headers(struct parcel *parcel, const struct parcel_rules *rules);

/*
 * Likewise its attributes as a CloudEvent, with no prefix. A message that came as no event has its
 * own id, and its inbox and tenant as the source.
 */
GArray *parcel_attributes(struct parcel *parcel);

/* A header for a broker that has only text: a string's own, or else the JSON. */
struct span parcel_text(struct parcel *parcel, struct span value);

/* Whether a header's value is an integer that comes back from 64 bits as it was written. */
bool parcel_integer(struct span value, int64_t *integer);

/* The message's content type, else application/json for JSON, else NULL. */
const char *parcel_content_type(const struct parcel *parcel);

/* 64 hex digits for the message's tenant and `text`, for brokers that limit ids and keys. */
const char *parcel_digest(struct parcel *parcel, const char *text);

/*
 * 64 hex digits for brokers that drop duplicates. They are the same each time this message is sent,
 * and differ for any other, even one with the same id in another inbox or database.
 */
const char *parcel_fingerprint(struct parcel *parcel);
