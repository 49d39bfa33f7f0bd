#include "transport/servicebus/peer.h"

#include "base/units.h"
#include "transport/servicebus/condition.h"
#include "transport/servicebus/socket.h"

#include <poll.h>
#include <proton/sasl.h>
#include <proton/ssl.h>
#include <stdlib.h>
#include <unistd.h>

#define DEFAULT_HEARTBEAT_S 60
#define READS_PER_STEP 16
#define BUFFERS_BYTES ((size_t)(8 * MIB))
#define LEAST_UNSETTLED 16
#define DRAIN_MS 2000

static bool use_tls(struct peer *peer, GError **error)
{
    const char *authorities = url_text(peer->link->url, "cacertfile");
    pn_ssl_domain_t *domain = pn_ssl_domain(PN_SSL_MODE_CLIENT);
    bool ready;

    if (!domain)
        return error_set(error, INBOX_ERROR_SETUP,
                         "this build of Qpid Proton does not support TLS");
    ready = (!authorities || pn_ssl_domain_set_trusted_ca_db(domain, authorities) == 0) &&
            pn_ssl_domain_set_peer_authentication(domain, PN_SSL_VERIFY_PEER_NAME, NULL) == 0 &&
            pn_ssl_init(pn_ssl(peer->driver.transport), domain, NULL) == 0 &&
            pn_ssl_set_peer_hostname(pn_ssl(peer->driver.transport), peer->endpoint.host) == 0;
    pn_ssl_domain_free(domain);
    return ready || error_set(error, INBOX_ERROR_SETUP, "cannot read PEM certificates from %s",
                              authorities ? authorities : "the system's store");
}

static void open_connection(struct peer *peer, const char *name)
{
    const struct endpoint *endpoint = &peer->endpoint;
    const char *vhost = url_text(peer->link->url, "vhost");
    g_autofree char *hostname = vhost ? g_strconcat("vhost:", vhost, NULL) : NULL;
    pn_connection_t *connection = peer->driver.connection;
    pn_sasl_t *sasl = pn_sasl(peer->driver.transport);

    pn_sasl_allowed_mechs(sasl, endpoint->user ? "PLAIN" : "ANONYMOUS");
    pn_sasl_set_allow_insecure_mechs(sasl, true);
    if (endpoint->user) {
        pn_connection_set_user(connection, endpoint->user);
        pn_connection_set_password(connection, endpoint->password ? endpoint->password : "");
    }
    pn_connection_set_container(connection, name);
    pn_connection_set_hostname(connection, hostname ? hostname : endpoint->host);
    pn_connection_open(connection);
}

/* Unsettled deliveries are what Azure calls peek-lock. */
static void attach_main_link(struct peer *peer, const char *name, bool sending)
{
    peer->session = pn_session(peer->driver.connection);
    pn_session_open(peer->session);
    peer->main_link = (sending ? pn_sender : pn_receiver)(peer->session, name);
    pn_terminus_set_address((sending ? pn_link_target : pn_link_source)(peer->main_link),
                            peer->endpoint.address);
    pn_link_set_snd_settle_mode(peer->main_link, PN_SND_UNSETTLED);
    pn_link_open(peer->main_link);
}

bool peer_open(struct peer *peer, struct link *link, bool sending, GError **error)
{
    g_autofree char *uuid = g_uuid_string_random();
    g_autofree char *name = g_strconcat("inbox-", uuid, NULL);
    int heartbeat_s = DEFAULT_HEARTBEAT_S;

    peer->link = link;
    peer->fd = -1;
    if (!url_seconds(link->url, "heartbeat", 0, G_MAXUINT16, &heartbeat_s, error) ||
        !endpoint_parse(&peer->endpoint, link->url, sending, error))
        return false;
    if (pn_connection_driver_init(&peer->driver, NULL, NULL))
        return error_set(error, INBOX_ERROR_SETUP, "Qpid Proton cannot make a connection");
    peer->idle_timeout_ms = (pn_millis_t)heartbeat_s * 1000;
    open_connection(peer, name);
    attach_main_link(peer, name, sending);
    pn_connection_driver_bind(&peer->driver);
    if (peer->endpoint.tls && !use_tls(peer, error))
        return false;
    peer->fd = socket_connect(peer->endpoint.host, peer->endpoint.port, error);
    peer->deadline_ms = clock_ms() + (int64_t)2 * LINK_TIMEOUT_MS;
    return peer->fd >= 0;
}

void peer_fail(struct peer *peer, pn_condition_t *condition)
{
    g_autofree char *text = condition_text(condition);
    enum inbox_error code = condition_error(condition);

    /* Proton has one condition for every failure of TLS. */
    if (strstr(text, "certificate verify failed"))
        code = INBOX_ERROR_SETUP;
    /* Proton calls every failed login unauthorized, even one that the broker says is temporary. */
    if (strstr(text, "Authentication failed") &&
        pn_sasl_outcome(pn_sasl(peer->driver.transport)) == PN_SASL_TEMP)
        code = INBOX_ERROR_UNAVAILABLE;
    if (code == INBOX_ERROR_DATA && !pn_link_is_sender(peer->main_link))
        code = INBOX_ERROR_UNAVAILABLE;
    if (!peer->failure)
        error_set(&peer->failure, code, "the broker at %s:%d ended the connection: %s",
                  peer->endpoint.host, peer->endpoint.port, text);
}

/* A broker that refuses a link attaches it with no terminus, and then detaches it to say why. */
static void on_attached(struct peer *peer, pn_link_t *attached)
{
    pn_terminus_t *terminus =
        (pn_link_is_sender(attached) ? pn_link_remote_target : pn_link_remote_source)(attached);

    if (attached == peer->main_link && pn_terminus_get_type(terminus) != PN_UNSPECIFIED)
        link_set_up(peer->link);
}

static void on_detached(struct peer *peer, pn_link_t *detached)
{
    if (detached == peer->main_link)
        peer_fail(peer, pn_link_remote_condition(detached));
    else if (peer->on_detached)
        peer->on_detached(peer, detached);
}

static void take_event(struct peer *peer, pn_event_t *event)
{
    switch (pn_event_type(event)) {
    case PN_DELIVERY:
        peer->on_delivery(peer, pn_event_delivery(event));
        break;
    case PN_LINK_REMOTE_OPEN:
        on_attached(peer, pn_event_link(event));
        break;
    case PN_LINK_REMOTE_CLOSE:
    case PN_LINK_REMOTE_DETACH:
        on_detached(peer, pn_event_link(event));
        break;
    case PN_SESSION_REMOTE_CLOSE:
        peer_fail(peer, pn_session_remote_condition(peer->session));
        break;
    case PN_CONNECTION_REMOTE_CLOSE:
        peer_fail(peer, pn_connection_remote_condition(peer->driver.connection));
        break;
    case PN_TRANSPORT_ERROR:
    case PN_TRANSPORT_CLOSED:
        peer_fail(peer, pn_transport_condition(peer->driver.transport));
        break;
    default:
        break;
    }
}

static void take_events(struct peer *peer)
{
    for (pn_event_t *event; (event = pn_connection_driver_next_event(&peer->driver));)
        take_event(peer, event);
}

void peer_skip_read(struct peer *peer)
{
    pn_transport_set_idle_timeout(peer->driver.transport, 0);
}

void peer_read(struct peer *peer)
{
    pn_transport_set_idle_timeout(peer->driver.transport, peer->idle_timeout_ms);
    take_events(peer);
    for (int i = 0; i < READS_PER_STEP && socket_read(peer->fd, &peer->driver); i++)
        take_events(peer);
    link_wake_on(peer->link, peer->fd, POLLIN);
}

bool peer_flush(struct peer *peer, GError **error)
{
    int64_t tick_at_ms = pn_transport_tick(peer->driver.transport, clock_ms());

    while (socket_write(peer->fd, &peer->driver))
        continue;
    take_events(peer);
    if (peer->failure)
        return error_pass(error, &peer->failure);
    if (pn_connection_driver_write_buffer(&peer->driver).size)
        link_wake_on(peer->link, peer->fd, POLLOUT);
    if (tick_at_ms)
        link_wake_within(peer->link, tick_at_ms - clock_ms());
    if (peer->link->up)
        return true;
    link_wake_within(peer->link, peer->deadline_ms - clock_ms());
    return clock_ms() < peer->deadline_ms ||
           error_set(error, INBOX_ERROR_UNAVAILABLE, "the broker at %s:%d does not answer",
                     peer->endpoint.host, peer->endpoint.port);
}

GByteArray *peer_encode(pn_message_t *message)
{
    pn_rwbytes_t buffer = {0};
    ssize_t size = pn_message_encode2(message, &buffer);

    if (size >= 0)
        return g_byte_array_new_take((guint8 *)buffer.start, (size_t)size);
    free(buffer.start);
    return NULL;
}

static int most_unsettled(const struct peer *peer)
{
    return (int)(peer->largest ? MAX(BUFFERS_BYTES / peer->largest, LEAST_UNSETTLED)
                               : LEAST_UNSETTLED);
}

int peer_room(const struct peer *peer)
{
    return most_unsettled(peer) - pn_link_unsettled(peer->main_link);
}

bool peer_is_overfull(const struct peer *peer)
{
    return pn_link_unsettled(peer->main_link) > 2 * most_unsettled(peer);
}

pn_delivery_t *peer_send(struct peer *peer, pn_link_t *sender, GByteArray *bytes)
{
    uint64_t tag = ++peer->last_tag;
    pn_delivery_t *delivery = pn_delivery(sender, pn_dtag((const char *)&tag, sizeof tag));

    pn_link_send(sender, (const char *)bytes->data, bytes->len);
    pn_link_advance(sender);
    return delivery;
}

GByteArray *peer_receive(pn_delivery_t *delivery)
{
    pn_link_t *receiver = pn_delivery_link(delivery);
    GByteArray *bytes;

    if (pn_delivery_aborted(delivery)) {
        pn_delivery_settle(delivery);
        return NULL;
    }
    if (!pn_delivery_readable(delivery) || pn_delivery_partial(delivery))
        return NULL;
    bytes = g_byte_array_set_size(g_byte_array_new(), (guint)pn_delivery_pending(delivery));
    pn_link_recv(receiver, (char *)bytes->data, bytes->len);
    pn_link_advance(receiver);
    return bytes;
}

/* Return the next event's type, if there is one. Otherwise write, read, or wait a moment. */
static pn_event_type_t exchange(struct peer *peer)
{
    pn_event_t *event = pn_connection_driver_next_event(&peer->driver);

    if (event)
        return pn_event_type(event);
    if (!socket_write(peer->fd, &peer->driver) && !socket_read(peer->fd, &peer->driver))
        poll(&(struct pollfd){.fd = peer->fd, .events = POLLIN}, 1, 100);
    return PN_EVENT_NONE;
}

static bool may_wait(struct peer *peer, int64_t deadline_ms)
{
    return !pn_connection_driver_finished(&peer->driver) && clock_ms() < deadline_ms;
}

/* Send what is ready and wait for the broker's answer, which is one of two events. */
static void await(struct peer *peer, pn_event_type_t one, pn_event_type_t other,
                  int64_t deadline_ms)
{
    while (may_wait(peer, deadline_ms)) {
        pn_event_type_t type = exchange(peer);

        if (type == one || type == other)
            return;
    }
}

/*
 * Azure counts a delivery whose lock runs out, but not one that is released. Drain the credit
 * first. Otherwise more deliveries would be in flight, and the released ones would come straight
 * back.
 */
static void release_unsettled(struct peer *peer)
{
    int64_t deadline_ms = clock_ms() + DRAIN_MS;

    if (pn_link_credit(peer->main_link) > 0)
        pn_link_drain(peer->main_link, 0);
    while (pn_link_draining(peer->main_link) && may_wait(peer, deadline_ms))
        exchange(peer);
    for (pn_delivery_t *delivery; (delivery = pn_unsettled_head(peer->main_link));) {
        pn_delivery_update(delivery, PN_RELEASED);
        pn_delivery_settle(delivery);
    }
}

/* Close one layer at a time, or the broker may close before it has applied the settlements. */
static void say_goodbye(struct peer *peer)
{
    int64_t deadline_ms = clock_ms() + LINK_TIMEOUT_MS;

    if (pn_link_is_receiver(peer->main_link))
        release_unsettled(peer);
    pn_link_close(peer->main_link);
    await(peer, PN_LINK_REMOTE_CLOSE, PN_LINK_REMOTE_DETACH, deadline_ms);
    pn_session_close(peer->session);
    await(peer, PN_SESSION_REMOTE_CLOSE, PN_CONNECTION_REMOTE_CLOSE, deadline_ms);
    pn_connection_close(peer->driver.connection);
    await(peer, PN_CONNECTION_REMOTE_CLOSE, PN_TRANSPORT_CLOSED, deadline_ms);
}

void peer_close(struct peer *peer)
{
    if (peer->link->up && !peer->link->failed)
        say_goodbye(peer);
    if (peer->driver.connection)
        pn_connection_driver_destroy(&peer->driver);
    if (peer->fd >= 0)
        close(peer->fd);
    endpoint_clear(&peer->endpoint);
    g_clear_error(&peer->failure);
}
