/*
 * One AMQP 1.0 connection, with one session and the main link, which is the AMQP link that carries
 * the messages. That is a pn_link_t, and not the `struct link` of link.h.
 */
#pragma once

#include "base/span.h"
#include "transport/link.h"
#include "transport/servicebus/endpoint.h"

#include <proton/connection_driver.h>
#include <proton/engine.h>
#include <proton/message.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(pn_message_t, pn_message_free)

/* This must be first in a driver's state, since the callbacks cast it to that state. */
struct peer {
    struct link *link;
    struct endpoint endpoint;
    pn_connection_driver_t driver;
    pn_session_t *session;
    pn_link_t *main_link;
    int fd;
    pn_millis_t idle_timeout_ms;
    int64_t deadline_ms; /* for the main link to be attached */
    uint64_t last_tag;
    size_t largest; /* the main link's largest message so far, in bytes; the driver updates it */
    GError *failure;

    /* A delivery has arrived, or its outcome has. */
    void (*on_delivery)(struct peer *peer, pn_delivery_t *delivery);

    /* The broker has detached a link other than the main link. NULL if the driver attaches none. */
    void (*on_detached)(struct peer *peer, pn_link_t *detached);
};

/* Connect and start to attach the main link. `link` comes up once the broker accepts it. */
bool peer_open(struct peer *peer, struct link *link, bool sending, GError **error);

/* Take in what the broker has sent, and call on_delivery(). */
void peer_read(struct peer *peer);

/* Call instead of peer_read() while there is no room. It suspends the heartbeat timeout. */
void peer_skip_read(struct peer *peer);

/* Call last in a step, to send what is ready. False if the connection has failed. */
bool peer_flush(struct peer *peer, GError **error);

/* End the connection at the next peer_flush(), for the reason that the broker gave. */
void peer_fail(struct peer *peer, pn_condition_t *condition);

/*
 * How many more deliveries may be unsettled. The limit bounds memory: Proton reuses each delivery's
 * buffer and never shrinks it, so in time every buffer is as large as the largest message, and
 * there are as many buffers as were ever unsettled at once.
 */
int peer_room(const struct peer *peer);

/* Whether far more deliveries are unsettled than allowed, because messages have become larger. */
bool peer_is_overfull(const struct peer *peer);

/* Queue encoded bytes on a sending link. */
pn_delivery_t *peer_send(struct peer *peer, pn_link_t *sender, GByteArray *bytes);

/* The bytes of a message; NULL if Proton cannot encode it. */
GByteArray *peer_encode(pn_message_t *message);

/* The bytes of a delivery that has arrived whole. NULL until then, and for one that was aborted. */
GByteArray *peer_receive(pn_delivery_t *delivery);

/* Close politely, unless the link has failed. A receiver first releases unsettled deliveries. */
void peer_close(struct peer *peer);
