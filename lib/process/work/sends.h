/* Envelopes that an attempt has buffered, to be stored when its message completes. */
#pragma once

#include "store/arrival.h"

/* The most that one process may send for a message or a batch. */
#define SENDS_MAX_BYTES (256 * MIB)
#define SENDS_TOO_MANY "the sends pass the limit of 256 MiB in all"

struct sends {
    GArray *arrivals; /* of struct arrival */
    GSList *arenas;   /* of GStringChunk: their text */
    size_t bytes;
    char *fault; /* why a send was invalid, which fails the message */
};

void sends_free(struct sends *sends);

/*
 * Add an envelope to `*list`, which is created if it is NULL. `inbox` and `traceparent` are the
 * defaults for an envelope without them. `*spent` counts the bytes that SENDS_MAX_BYTES limits. If
 * `spent` is NULL, the list's own count is used.
 */
void sends_add(struct sends **list, struct span envelope, const char *inbox,
               const char *traceparent, size_t *spent);

/* Add a leased message itself as a send to another inbox. Its text is not copied. */
void sends_forward(struct sends **list, const struct message *message, const char *inbox,
                   const char *traceparent);

/* Append the sends of `from` to `*to`, and free `from`. */
void sends_merge(struct sends **to, struct sends *from);
