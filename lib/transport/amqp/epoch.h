/*
 * Telling a stream from an earlier one of the same name.
 *
 * The broker gives a consumer neither an id for the stream nor a time for a message. But a
 * subscription can start at a time, which shows in which second, by the broker's own clock, the
 * first message was written. That second is the stream's epoch. Retention deletes the first
 * message, so the epoch is also kept on the broker, for all groups and apart from their positions.
 */
#pragma once

#include "transport/amqp/session.h"

#define NO_EPOCH 0

/*
 * Find the epoch of a stream that is not empty. On entry, `*epoch` is the last epoch that the
 * caller knew, or NO_EPOCH. This blocks, and leaves the session with a fresh channel.
 */
bool epoch_find(struct session *session, const char *queue, int64_t *epoch, GError **error);
