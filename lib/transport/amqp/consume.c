#include "base/units.h"
#include "transport/amqp/drivers.h"
#include "transport/amqp/properties.h"
#include "transport/amqp/session.h"
#include "transport/amqp/stream.h"
#include "transport/amqp/topology.h"

#define CONSUMER_TAG "inbox-amqp"

/* Receipts and the pipe get their turn after this many frames. */
#define FRAMES_PER_STEP 1024

/* If the broker is allowed to deliver but has not for this long, the queue is taken as empty. */
#define QUIET_MS 1000

/* How long to wait, at most, for the deliveries that an acknowledgement lets the broker send. */
#define LONGEST_REFILL_MS 3000

struct consumer {
    struct session session;
    struct source *source;
    const char *queue;
    struct stream_reader *stream; /* NULL for other kinds of queue */
    int prefetch;
    bool stopping;
    bool cancelled;

    /* The broker numbers a channel's deliveries from 1. These are the last of each kind. */
    uint64_t received_tag;
    uint64_t stored_tag;
    uint64_t acknowledged_tag;

    int64_t received_ms;
    int64_t allowed_ms; /* when the broker was last allowed to deliver more */

    /* The delivery whose frames are arriving. These point into librabbitmq's buffers. */
    const amqp_basic_deliver_t *deliver;
    const amqp_basic_properties_t *properties;
    uint64_t body_size;
    GString *body;
};

static bool subscribe_to_stream(struct consumer *consumer, GError **error)
{
    return session_subscribe(&consumer->session, consumer->queue, CONSUMER_TAG, consumer->prefetch,
                             stream_start(consumer->stream), error);
}

/*
 * The protocol has no way to ask for a queue's type. A consumer priority of 0 is the default and
 * changes nothing, but a stream refuses it.
 */
static bool subscribe(struct consumer *consumer, GError **error)
{
    struct session *session = &consumer->session;
    g_autoptr(GError) cause = NULL;

    if (session_subscribe(session, consumer->queue, CONSUMER_TAG, consumer->prefetch,
                          number_argument("x-priority", 0), &cause))
        return true;
    if (session->close_code != AMQP_PRECONDITION_FAILED)
        return error_pass(error, &cause);
    if (!session_open_channel(session, error))
        return false;
    consumer->stream = stream_open(session, consumer->queue, error);
    return consumer->stream && subscribe_to_stream(consumer, error);
}

static bool open_consumer(void *state, struct link *link, void *source, GError **error)
{
    struct consumer *consumer = state;

    consumer->queue = url_text(link->url, "queue");
    consumer->source = source;
    consumer->prefetch = source_window(source);
    consumer->body = g_string_new(NULL);
    if (!consumer->queue)
        return error_set(error, INBOX_ERROR_USAGE, "the URL names no queue: add ?queue=NAME");
    if (!topology_open_session(&consumer->session, link, error) || !subscribe(consumer, error))
        return false;
    consumer->allowed_ms = clock_ms();
    link_set_up(link);
    return true;
}

static void emit(struct consumer *consumer)
{
    struct delivery *delivery = source_begin(consumer->source);
    struct span body = span_of_string(consumer->body);

    properties_read(delivery, consumer->deliver, consumer->properties);
    if (consumer->stream)
        stream_received(consumer->stream, consumer->properties, body, delivery);
    source_emit(consumer->source, body, GSIZE_TO_POINTER(consumer->deliver->delivery_tag));
}

static void forget_delivery(struct consumer *consumer)
{
    consumer->deliver = NULL;
    consumer->properties = NULL;
    g_string_truncate(consumer->body, 0);
    amqp_maybe_release_buffers_on_channel(consumer->session.connection, SESSION_CHANNEL);
}

/* An empty stream has got its first message. Drop it: the new subscription delivers it again. */
static bool locate_stream(struct consumer *consumer, GError **error)
{
    forget_delivery(consumer);
    if (source_is_ending(consumer->source))
        return true;
    if (!stream_locate(consumer->stream, error) || !subscribe_to_stream(consumer, error))
        return false;
    consumer->allowed_ms = clock_ms();
    return true;
}

/* A delivery that comes too late is not acknowledged, and is requeued when the channel closes. */
static void finish_delivery(struct consumer *consumer)
{
    if (!source_is_ending(consumer->source))
        emit(consumer);
    consumer->received_tag = consumer->deliver->delivery_tag;
    consumer->received_ms = clock_ms();
    /* A full window or the limit may mean that acknowledgements are due, or a stop can finish. */
    link_wake_within(consumer->session.link, 0);
    forget_delivery(consumer);
}

static bool take_method(struct consumer *consumer, amqp_method_t method, GError **error)
{
    if (method.id == AMQP_BASIC_DELIVER_METHOD)
        consumer->deliver = method.decoded;
    return method.id != AMQP_BASIC_CANCEL_METHOD ||
           session_fail(
               &consumer->session, INBOX_ERROR_UNAVAILABLE,
               "it cancelled the subscription, because the queue was deleted or has moved, "
               "or a delivery waited too long to be stored",
               error);
}

static bool take_frame(struct consumer *consumer, const amqp_frame_t *frame, GError **error)
{
    if (frame->frame_type == AMQP_FRAME_METHOD)
        return take_method(consumer, frame->payload.method, error);
    if (frame->frame_type == AMQP_FRAME_HEADER && consumer->deliver &&
        frame->payload.properties.class_id == AMQP_BASIC_CLASS) {
        consumer->properties = frame->payload.properties.decoded;
        consumer->body_size = frame->payload.properties.body_size;
    } else if (frame->frame_type == AMQP_FRAME_BODY && consumer->properties) {
        span_append(consumer->body, span_of_bytes(frame->payload.body_fragment));
    } else {
        return session_check_status(&consumer->session, AMQP_STATUS_UNEXPECTED_STATE, error);
    }
    if (consumer->body->len < consumer->body_size)
        return true;
    if (consumer->stream && !stream_is_located(consumer->stream))
        return locate_stream(consumer, error);
    finish_delivery(consumer);
    return true;
}

/* The broker enforces the window itself, so keep reading when it is full, to notice a close. */
static bool read_frames(struct consumer *consumer, GError **error)
{
    amqp_frame_t frame;

    for (int i = 0; i < FRAMES_PER_STEP; i++) {
        if (source_is_backed_up(consumer->source))
            return true;
        if (!session_read(&consumer->session, &frame, error))
            return false;
        if (!frame.frame_type)
            return true;
        if (!take_frame(consumer, &frame, error))
            return false;
    }
    link_wake_within(consumer->session.link, 0);
    return true;
}

/* Cancel before the last acknowledgements, or each of them would bring another delivery. */
static bool cancel_if_ending(struct consumer *consumer, GError **error)
{
    amqp_basic_cancel_t cancel = {.consumer_tag = amqp_cstring_bytes(CONSUMER_TAG), .nowait = true};

    if (consumer->cancelled || !source_is_ending(consumer->source))
        return true;
    consumer->cancelled = true;
    return session_check_status(&consumer->session,
                                amqp_send_method(consumer->session.connection, SESSION_CHANNEL,
                                                 AMQP_BASIC_CANCEL_METHOD, &cancel),
                                error);
}

static bool is_window_full(const struct consumer *consumer)
{
    return consumer->received_tag - consumer->acknowledged_tag >= (uint64_t)consumer->prefetch;
}

/* Whether the broker seems to be filling the window still. If so, the link wakes to look again. */
static bool expects_deliveries(struct consumer *consumer)
{
    int64_t quiet_at_ms = MAX(consumer->received_ms, consumer->allowed_ms) + QUIET_MS;
    int64_t left_ms = MIN(quiet_at_ms, consumer->allowed_ms + LONGEST_REFILL_MS) - clock_ms();

    if (is_window_full(consumer) || left_ms <= 0)
        return false;
    link_wake_within(consumer->session.link, left_ms);
    return true;
}

static bool is_receiving(void *state)
{
    struct consumer *consumer = state;

    consumer->stopping = true;
    return expects_deliveries(consumer);
}

/*
 * Each acknowledgement brings another delivery, which counts toward the queue's delivery limit even
 * if it is never stored. So while the queue has a backlog, acknowledgements that would bring a
 * delivery after a stop, or past the source's limit, wait until the subscription is cancelled.
 */
static uint64_t last_tag_to_acknowledge(struct consumer *consumer)
{
    uint64_t unwanted = (uint64_t)(consumer->prefetch - source_window(consumer->source));

    if (consumer->cancelled)
        return consumer->stored_tag;
    if (consumer->stopping)
        return 0;
    if (!unwanted || !(is_window_full(consumer) || expects_deliveries(consumer)))
        return consumer->stored_tag;
    return MIN(consumer->stored_tag, MAX(consumer->received_tag, unwanted) - unwanted);
}

/* Receipts come in the order of the tags, so one acknowledgement stands for all before it. */
static bool acknowledge(struct consumer *consumer, GError **error)
{
    uint64_t tag = last_tag_to_acknowledge(consumer);

    if (tag <= consumer->acknowledged_tag)
        return true;
    consumer->acknowledged_tag = tag;
    consumer->allowed_ms = clock_ms();
    return session_check_status(
        &consumer->session,
        amqp_basic_ack(consumer->session.connection, SESSION_CHANNEL, tag, true), error);
}

static bool step(void *state, GError **error)
{
    struct consumer *consumer = state;

    return (!consumer->stream || stream_save(consumer->stream, error)) &&
           cancel_if_ending(consumer, error) && acknowledge(consumer, error) &&
           session_keep_alive(&consumer->session, error) && read_frames(consumer, error);
}

static void stored(void *state, void *tag)
{
    struct consumer *consumer = state;

    consumer->stored_tag = GPOINTER_TO_SIZE(tag);
    if (consumer->stream)
        stream_stored(consumer->stream);
}

static void close_consumer(void *state)
{
    struct consumer *consumer = state;

    session_close(&consumer->session);
    g_clear_pointer(&consumer->stream, stream_free);
    g_string_free(consumer->body, true);
}

const struct source_driver rabbit_source = {
    .link = {sizeof(struct consumer), open_consumer, step, close_consumer},
    .max_window = G_MAXUINT16,
    .stored = stored,
    .is_receiving = is_receiving,
};
