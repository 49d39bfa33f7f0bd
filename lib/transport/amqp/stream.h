/*
 * Reading a stream queue, which keeps its messages and does not know how far a consumer has got.
 *
 * That position is kept on the broker, so that it does not depend on this host: each group has a
 * small stream of its own, whose last record names the last message that is stored. A record is
 * written only after the receipt, so one that is lost makes messages come again, and skips none.
 */
#pragma once

#include "transport/amqp/session.h"
#include "transport/delivery.h"

struct stream_reader;

/* Find where to resume. This blocks, and leaves the session a fresh channel. NULL on failure. */
struct stream_reader *stream_open(struct session *session, const char *queue, GError **error);

/*
 * False if the stream was empty when it was opened, so that it could not be told from an earlier
 * stream of the same name. In that case, drop its first delivery, call stream_locate(), which
 * blocks and ends the subscription, and subscribe again.
 */
bool stream_is_located(const struct stream_reader *stream);
bool stream_locate(struct stream_reader *stream, GError **error);

/* The argument with which to subscribe. */
amqp_table_entry_t stream_start(const struct stream_reader *stream);

/* Note a delivery that is about to be printed, and give it a fallback id. */
void stream_received(struct stream_reader *stream, const amqp_basic_properties_t *properties,
                     struct span body, struct delivery *delivery);

/* Note that the oldest outstanding delivery given to stream_received() is now stored. */
void stream_stored(struct stream_reader *stream);

/* Record the position, if it has moved. It does not wait for the broker. */
bool stream_save(struct stream_reader *stream, GError **error);

void stream_free(struct stream_reader *stream);
