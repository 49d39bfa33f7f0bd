#include "transport/servicebus/drivers.h"
#include "transport/servicebus/locks.h"
#include "transport/servicebus/sections.h"

struct consumer {
    struct peer peer;
    struct source *source;
    struct locks locks;
};

static void emit(struct consumer *consumer, pn_delivery_t *delivery, const GByteArray *bytes)
{
    g_autoptr(GString) body = g_string_new(NULL);
    struct span encoded = {bytes->len ? (const char *)bytes->data : "", bytes->len};
    int64_t locked_until_ms = sections_read(source_begin(consumer->source), encoded, body);

    consumer->peer.largest = MAX(consumer->peer.largest, bytes->len);
    if (locked_until_ms)
        locks_note(&consumer->locks, locked_until_ms);
    source_emit(consumer->source, span_of_string(body), delivery);
}

static void on_delivery(struct peer *peer, pn_delivery_t *delivery)
{
    struct consumer *consumer = (struct consumer *)peer;
    g_autoptr(GByteArray) bytes = NULL;

    if (pn_delivery_link(delivery) != peer->main_link) {
        locks_take_response(&consumer->locks, delivery);
        return;
    }
    bytes = peer_receive(delivery);
    /* A delivery that comes too late stays unsettled, for peer_close() to give back. */
    if (bytes && !source_is_ending(consumer->source))
        emit(consumer, delivery, bytes);
}

static void on_detached(struct peer *peer, pn_link_t *detached)
{
    locks_take_detach(&((struct consumer *)peer)->locks, detached);
}

static bool open_consumer(void *state, struct link *link, void *source, GError **error)
{
    struct consumer *consumer = state;

    consumer->source = source;
    consumer->peer.on_delivery = on_delivery;
    consumer->peer.on_detached = on_detached;
    return peer_open(&consumer->peer, link, false, error);
}

static bool step(void *state, GError **error)
{
    struct consumer *consumer = state;
    struct peer *peer = &consumer->peer;
    int wanted;

    /* Stop reading only as a last resort, since nobody renews the lock of an unread message. */
    if (source_is_backed_up(consumer->source) && peer_is_overfull(peer))
        peer_skip_read(peer);
    else
        peer_read(peer);
    if (peer_room(peer) <= 0)
        source_flush(consumer->source);
    wanted = MIN(source_room(consumer->source), peer_room(peer)) - pn_link_credit(peer->main_link);
    if (peer->link->up && wanted > 0)
        pn_link_flow(peer->main_link, wanted);
    locks_renew(&consumer->locks, peer);
    return peer_flush(peer, error);
}

static void stored(G_GNUC_UNUSED void *state, void *delivery)
{
    pn_delivery_update(delivery, PN_ACCEPTED);
    pn_delivery_settle(delivery);
}

static void close_consumer(void *state)
{
    peer_close(state);
}

const struct source_driver servicebus_source = {
    .link = {sizeof(struct consumer), open_consumer, step, close_consumer},
    .max_window = G_MAXUINT16,
    .stored = stored,
};
