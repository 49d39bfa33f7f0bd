#include "transport/servicebus/condition.h"
#include "transport/servicebus/drivers.h"
#include "transport/servicebus/peer.h"
#include "transport/servicebus/sections.h"

struct sender {
    struct peer peer;
    struct publisher *publisher;
};

/* A refused login or a missing queue is not this message's fault, and ends the connection. */
static void answer_rejection(struct sender *sender, struct parcel *parcel,
                             pn_condition_t *condition)
{
    enum publisher_outcome outcome = condition_outcome(condition);
    g_autofree char *text = condition_text(condition);
    g_autofree char *cause = g_strconcat("the broker rejected it: ", text, NULL);

    if (outcome == PUBLISHER_SNOOZE && condition_error(condition) != INBOX_ERROR_UNAVAILABLE)
        peer_fail(&sender->peer, condition);
    else
        publisher_answer(sender->publisher, parcel, outcome, cause);
}

static void on_delivery(struct peer *peer, pn_delivery_t *delivery)
{
    struct sender *sender = (struct sender *)peer;
    struct parcel *parcel = pn_delivery_get_context(delivery);
    uint64_t outcome = pn_delivery_remote_state(delivery);

    if (!parcel || ((!outcome || outcome == PN_RECEIVED) && !pn_delivery_settled(delivery)))
        return;
    if (outcome == PN_ACCEPTED)
        publisher_answer(sender->publisher, parcel, PUBLISHER_DONE, NULL);
    else if (outcome == PN_REJECTED)
        answer_rejection(sender, parcel, pn_disposition_condition(pn_delivery_remote(delivery)));
    else
        publisher_answer(sender->publisher, parcel, PUBLISHER_RETRY,
                         "the broker gave it back: perhaps no queue takes it");
    pn_delivery_set_context(delivery, NULL);
    pn_delivery_settle(delivery);
}

static bool open_sender(void *state, struct link *link, void *publisher, GError **error)
{
    struct sender *sender = state;

    sender->publisher = publisher;
    sender->peer.on_delivery = on_delivery;
    return peer_open(&sender->peer, link, true, error);
}

static void send_parcel(struct sender *sender, struct parcel *parcel)
{
    struct peer *peer = &sender->peer;
    uint64_t limit = pn_link_remote_max_message_size(peer->main_link);
    g_autoptr(GError) fault = NULL;
    g_autoptr(GByteArray) bytes = sections_write(parcel, &peer->endpoint, &fault);

    if (!bytes) {
        publisher_answer(sender->publisher, parcel, PUBLISHER_DEAD, fault->message);
    } else if (limit && bytes->len > limit) {
        g_autofree char *cause = g_strdup_printf(
            "it takes %u bytes with its headers, and the broker allows %" G_GUINT64_FORMAT,
            bytes->len, limit);

        publisher_answer(sender->publisher, parcel, PUBLISHER_DEAD, cause);
    } else {
        peer->largest = MAX(peer->largest, bytes->len);
        pn_delivery_set_context(peer_send(peer, peer->main_link, bytes), parcel);
    }
}

static bool step(void *state, GError **error)
{
    struct sender *sender = state;
    struct peer *peer = &sender->peer;
    struct parcel *parcel;

    peer_read(peer);
    while (!peer->failure && pn_link_credit(peer->main_link) > 0 && peer_room(peer) > 0 &&
           (parcel = publisher_take(sender->publisher)))
        send_parcel(sender, parcel);
    return peer_flush(peer, error);
}

static void close_sender(void *state)
{
    peer_close(state);
}

const struct link_driver servicebus_publisher = {sizeof(struct sender), open_sender, step,
                                                 close_sender};
