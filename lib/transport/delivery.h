/*
 * From what a broker delivered to envelopes. It does no I/O, takes any bytes anywhere, and always
 * gives valid lines: an invalid delivery becomes an envelope that asks for quarantine.
 *
 * A member is a field of the envelope, such as the id. A fact is a header that the transport adds
 * from what the broker knows, as opposed to one that the publisher sent.
 */
#pragma once

#include "transport/header.h"

struct delivery_rules {
    bool trust_headers;
    bool exact;
    bool expects_events;   /* an array of CloudEvents is a batch, whatever its content type */
    const char *id_header; /* NULL unless the URL names one */
    int64_t max_bytes;     /* of a body once it is decompressed */
};

/* It is reused for each delivery: delivery_begin(), the setters, then delivery_append(). */
struct delivery {
    struct message message;     /* from the broker's own properties; headers override it */
    const char *last_resort_id; /* the id to use if the message has no other */
    const char *forced_id;      /* overrides all other ids; the broker's key then wins too */
    size_t most_events;         /* a larger batch is quarantined whole; 0 for no limit */
    GStringChunk *arena;        /* emptied by delivery_begin() */

    /* Private. */
    GArray *headers; /* struct header, from the publisher; the name is NULL once it is consumed */
    GArray *facts;   /* struct header, from the broker; each hides a header of its name */
    GString *scratch;
    const char *fault;
    bool unreadable_id;
};

void delivery_init(struct delivery *delivery);
void delivery_clear(struct delivery *delivery);
void delivery_begin(struct delivery *delivery);

/* Set a member of `delivery->message`. Bytes that are not text become the fact `name` instead. */
void delivery_set(struct delivery *delivery, const char **member, const char *name,
                  struct span bytes);

/* Set the key to these bytes, or to their digest if they are not text or too long. */
void delivery_set_key(struct delivery *delivery, struct span bytes);

/* The key that delivery_set_key() makes of these bytes, in `arena`. NULL if they are empty. */
const char *delivery_key(struct span bytes, GStringChunk *arena);

/* Add a publisher's header. `json` is a value on one line. */
void delivery_add_header(struct delivery *delivery, struct span name, struct span json);

/*
 * Add something that the broker knows, such as the routing key, in place of any header of that
 * name. An empty `json` only drops the header. `name` is not copied.
 */
void delivery_add_fact(struct delivery *delivery, const char *name, struct span json);

/* Mark the delivery for quarantine. Only the first cause is kept. */
void delivery_reject(struct delivery *delivery, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Encode a value as JSON for a header or fact. It is valid until the next call on `delivery`. */
struct span delivery_bytes(struct delivery *delivery, struct span bytes);
struct span delivery_integer(struct delivery *delivery, int64_t value);
struct span delivery_time(struct delivery *delivery, int64_t ms);

/* The same, for building nested values. Invalid UTF-8 becomes {"base64":"..."}. */
void delivery_append_bytes(GString *json, struct span bytes);
void delivery_append_name(GString *json, struct span name);
void delivery_append_real(GString *json, double value);
void delivery_append_time(GString *json, int64_t ms);

/* The depth limit for nested values. Anything deeper becomes null. */
#define DELIVERY_MAX_DEPTH 100

/* Set the payload from a body, by the content type that `message` has. */
void delivery_set_body(struct message *message, struct span body, GStringChunk *arena);

/*
 * Append its envelopes as lines, and return how many: one, unless it is a batch of CloudEvents,
 * which may be empty. `body.data` is NULL for a delivery with no body at all, such as a tombstone.
 */
size_t delivery_append(struct delivery *delivery, struct span body,
                       const struct delivery_rules *rules, GString *out);
