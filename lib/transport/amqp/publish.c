#include "base/log.h"
#include "transport/amqp/drivers.h"
#include "transport/amqp/properties.h"
#include "transport/amqp/session.h"
#include "transport/amqp/topology.h"

/* What a header frame holds beside the properties. */
#define HEADER_FRAME_OVERHEAD 20

/* Confirms get their turn after this many messages. */
#define PARCELS_PER_STEP 256

struct sender {
    struct session session;
    struct publisher *publisher;
    const char *exchange;
    const char *routing_key; /* NULL for each message's type */
    const char *queue;       /* NULL unless messages go straight to it */
    uint64_t last_tag;
    bool blocked;
    char *returned; /* why the message whose header frame comes next was returned */
    amqp_pool_t pool;
    amqp_bytes_t trial; /* room for one frame's properties */
};

static void choose_route(struct sender *sender, const struct url *url)
{
    sender->exchange = url_text(url, "exchange");
    sender->routing_key = g_hash_table_lookup(url->parameters, "routing_key");
    sender->queue = sender->exchange ? NULL : url_text(url, "queue");
    if (sender->queue)
        sender->routing_key = sender->queue;
    if (!sender->exchange)
        sender->exchange = "";
}

static bool open_sender(void *state, struct link *link, void *publisher, GError **error)
{
    struct sender *sender = state;
    struct session *session = &sender->session;

    sender->publisher = publisher;
    init_amqp_pool(&sender->pool, 4096);
    choose_route(sender, link->url);
    if (!topology_open_session(session, link, error))
        return false;
    amqp_confirm_select(session->connection, SESSION_CHANNEL);
    if (!session_check(session, error))
        return false;
    sender->trial.len = (size_t)amqp_get_frame_max(session->connection) - HEADER_FRAME_OVERHEAD;
    sender->trial.bytes = g_malloc(sender->trial.len);
    link_set_up(link);
    return true;
}

static bool send_parcel(struct sender *sender, struct parcel *parcel, GError **error)
{
    const struct message *message = &parcel->message;
    const char *key = sender->routing_key ? sender->routing_key : message->type;
    amqp_bytes_t body = {message->payload.length, (void *)message->payload.data};
    amqp_basic_properties_t properties;

    recycle_amqp_pool(&sender->pool);
    properties_write(&properties, parcel, &sender->pool);
    /* Check the size first: librabbitmq would fail only after sending half of the message. */
    if (amqp_encode_properties(AMQP_BASIC_CLASS, &properties, sender->trial) < 0) {
        g_autofree char *cause = g_strdup_printf(
            "its headers do not fit in the broker's frame of %zu bytes", sender->trial.len);

        publisher_answer(sender->publisher, parcel, PUBLISHER_DEAD, cause);
        return true;
    }
    parcel->tag = ++sender->last_tag;
    return session_publish(&sender->session, sender->exchange, key ? key : "", true, &properties,
                           body, error);
}

static bool send_parcels(struct sender *sender, GError **error)
{
    for (int i = 0; i < PARCELS_PER_STEP; i++) {
        struct parcel *parcel = sender->blocked ? NULL : publisher_take(sender->publisher);

        if (!parcel)
            return true;
        if (!send_parcel(sender, parcel, error))
            return false;
    }
    link_wake_within(sender->session.link, 0);
    return true;
}

/* A returned message is also confirmed, after its return. A nack means a full or failing queue. */
static void confirm(struct sender *sender, uint64_t tag, bool multiple, bool refused)
{
    const GList *next = publisher_sent(sender->publisher);

    while (next && ((struct parcel *)next->data)->tag <= tag) {
        struct parcel *parcel = next->data;

        next = next->next;
        if (!multiple && parcel->tag != tag)
            continue;
        if (refused)
            publisher_answer(sender->publisher, parcel, PUBLISHER_SNOOZE,
                             "the broker refused it: its queue is full or failing");
        else
            publisher_answer(sender->publisher, parcel,
                             parcel->failure ? PUBLISHER_RETRY : PUBLISHER_DONE, parcel->failure);
    }
}

static void note_return(struct sender *sender, const amqp_basic_return_t *returned)
{
    struct span reply = span_of_bytes(returned->reply_text);
    struct span key = span_of_bytes(returned->routing_key);

    g_free(sender->returned);
    sender->returned =
        g_strdup_printf("the broker returned it: %.*s from exchange '%s' with routing key '%.*s'",
                        (int)reply.length, reply.data, sender->exchange, (int)key.length, key.data);
}

/*
 * If the broker refused the check at the start, the first message reveals a missing queue or
 * exchange. Treat that as if the check had found it.
 */
static enum inbox_error code_for_missing(const struct sender *sender)
{
    return sender->session.link->one_off ? INBOX_ERROR_SETUP : INBOX_ERROR_NOT_FOUND;
}

/* A return has no tag. If no sent message matches it, this channel's confirms cannot be trusted. */
static bool mark_returned(struct sender *sender, const amqp_basic_properties_t *properties,
                          GError **error)
{
    if (sender->queue && sender->session.is_unchecked)
        return error_set(error, code_for_missing(sender), "%s has no queue '%s'",
                         sender->session.name, sender->queue);
    for (const GList *each = publisher_sent(sender->publisher); each; each = each->next) {
        struct parcel *parcel = each->data;

        if (!parcel->failure && properties_match(properties, parcel)) {
            parcel->failure = g_string_chunk_insert(parcel->arena, sender->returned);
            return true;
        }
    }
    return error_set(error, INBOX_ERROR_DATA, "%s", sender->returned);
}

static void take_method(struct sender *sender, amqp_method_t method)
{
    const amqp_basic_ack_t *ack = method.decoded;
    const amqp_basic_nack_t *nack = method.decoded;

    switch (method.id) {
    case AMQP_BASIC_ACK_METHOD:
        confirm(sender, ack->delivery_tag, ack->multiple, false);
        break;
    case AMQP_BASIC_NACK_METHOD:
        confirm(sender, nack->delivery_tag, nack->multiple, true);
        break;
    case AMQP_BASIC_RETURN_METHOD:
        note_return(sender, method.decoded);
        break;
    case AMQP_CONNECTION_BLOCKED_METHOD:
        log_warn("broker_blocked", "the broker is low on memory or disk space, and is not "
                                   "accepting messages");
        sender->blocked = true;
        break;
    case AMQP_CONNECTION_UNBLOCKED_METHOD:
        sender->blocked = false;
        link_wake_within(sender->session.link, 0);
        break;
    default:
        break;
    }
}

/*
 * A message that is too large, or has a routing key that is forbidden, closes the channel. So does
 * any message for an exchange that is missing.
 */
static bool explain_close(const struct sender *sender, GError **cause, GError **error)
{
    if (sender->session.close_code == AMQP_PRECONDITION_FAILED ||
        strstr((*cause)->message, "access to topic '"))
        (*cause)->code = INBOX_ERROR_DATA;
    else if (sender->session.is_unchecked && error_is(*cause, INBOX_ERROR_NOT_FOUND))
        (*cause)->code = (int)code_for_missing(sender);
    return error_pass(error, cause);
}

static bool read_frames(struct sender *sender, GError **error)
{
    g_autoptr(GError) cause = NULL;
    amqp_frame_t frame;

    while (session_read(&sender->session, &frame, &cause)) {
        if (!frame.frame_type)
            return true;
        if (frame.frame_type == AMQP_FRAME_METHOD)
            take_method(sender, frame.payload.method);
        else if (frame.frame_type == AMQP_FRAME_HEADER && sender->returned &&
                 !mark_returned(sender, frame.payload.properties.decoded, error))
            return false;
        amqp_maybe_release_buffers(sender->session.connection);
    }
    return explain_close(sender, &cause, error);
}

static bool step(void *state, GError **error)
{
    struct sender *sender = state;

    return session_keep_alive(&sender->session, error) && send_parcels(sender, error) &&
           read_frames(sender, error);
}

static void close_sender(void *state)
{
    struct sender *sender = state;

    session_close(&sender->session);
    empty_amqp_pool(&sender->pool);
    g_free(sender->returned);
    g_free(sender->trial.bytes);
}

const struct link_driver rabbit_publisher = {sizeof(struct sender), open_sender, step,
                                             close_sender};
