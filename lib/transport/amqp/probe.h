/*
 * Looking at single messages of a stream. Each probe blocks, needs a channel with no subscription,
 * and leaves the session with a fresh one.
 */
#pragma once

#include "transport/amqp/session.h"

#define STREAM_OFFSET "x-stream-offset"
#define STREAM_WAIT_S (LINK_TIMEOUT_MS / 1000)
#define NO_OFFSET (-1)

/* Identifies a message of a stream. An offset of NO_OFFSET means no message. */
struct position {
    int64_t offset;
    char digest[32 + 1]; /* of its id and body */
};

struct position position_of(const amqp_basic_properties_t *properties, struct span body);

/* Find the first message of a subscription that starts at `start`. The stream must have one. */
bool probe_at(struct session *session, const char *queue, amqp_table_entry_t start,
              struct position *found, GError **error);

/* Whether the stream delivers a message within a second. A slow stream looks like an empty one. */
bool probe_has_messages(struct session *session, const char *queue, bool *has, GError **error);

/* End the channel's subscriptions, and drop what they had been sent. */
bool probe_renew_channel(struct session *session, GError **error);
