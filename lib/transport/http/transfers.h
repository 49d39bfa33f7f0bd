/* POST requests to one destination, many at once on connections that are kept open. */
#pragma once

#include "transport/http/post.h"
#include "transport/http/reply.h"
#include "transport/link.h"

struct transfers;

/*
 * Called when a request has ended. If `unsent` is set, there was no connection and so no reply. Its
 * code is INBOX_ERROR_SETUP if a certificate is at fault, and otherwise INBOX_ERROR_UNAVAILABLE.
 */
typedef void transfer_ended(void *data, void *tag, const struct reply *reply, const GError *unsent);

struct transfers *transfers_new(const struct destination *destination, transfer_ended *ended,
                                void *data);

/* Requests that are under way are abandoned, without calling `ended`. */
void transfers_free(struct transfers *transfers);

/* Takes ownership of the post's headers. Its body must last until the request has ended. */
void transfers_start(struct transfers *transfers, struct post post, void *tag);

/* Close the connection of the request with this tag, if under way. `ended` is not called. */
void transfers_break_off(struct transfers *transfers, const void *tag);

int64_t transfers_under_way(const struct transfers *transfers);

/* Do what is due without blocking, and say what to wake for. */
void transfers_step(struct transfers *transfers, struct link *link);
