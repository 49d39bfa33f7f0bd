/*
 * Looking at single messages of a stream. Each probe blocks, needs a channel with no subscription,
 * and leaves the session with a fresh one.
 */
#pragma once

#include "transport/amqp/session.h"

#define STREAM_OFFSET "x-stream-offset"
#define STREAM_WAIT_S (LINK_TIMEOUT_MS / 1000)
#define NO_OFFSET (-1)

/* A message of a stream, or with NO_OFFSET none. */
struct position {
    int64_t offset;
    char digest[32 + 1]; /* of its id and body */
};

struct position position_of(const amqp_basic_properties_t *properties, struct span body);

/* The first message of a subscription with the argument `start`. The stream must not be empty. */
bool probe_at(struct session *session, const char *queue, amqp_table_entry_t start,
              struct position *found, GError **error);

/* Whether a message comes at once. An empty stream cannot be told from a slow one. */
bool probe_has_messages(struct session *session, const char *queue, bool *has, GError **error);

/* End the channel's subscriptions, and drop what they had been sent. */
bool probe_renew_channel(struct session *session, GError **error);
