#include "transport/amqp/probe.h"

#define TAG "probe"
#define EMPTY_AFTER_S 1

static int64_t offset_of(const amqp_basic_properties_t *properties)
{
    const amqp_table_t *headers = &properties->headers;

    for (int i = 0; properties->_flags & AMQP_BASIC_HEADERS_FLAG && i < headers->num_entries; i++) {
        const amqp_table_entry_t *header = &headers->entries[i];

        if (span_is(span_of_bytes(header->key), STREAM_OFFSET) &&
            header->value.kind == AMQP_FIELD_KIND_I64)
            return header->value.value.i64;
    }
    return NO_OFFSET;
}

struct position position_of(const amqp_basic_properties_t *properties, struct span body)
{
    g_autoptr(GChecksum) digest = g_checksum_new(G_CHECKSUM_SHA256);
    struct position position = {.offset = offset_of(properties)};

    if (properties->_flags & AMQP_BASIC_MESSAGE_ID_FLAG)
        g_checksum_update(digest, properties->message_id.bytes, (gssize)properties->message_id.len);
    g_checksum_update(digest, (const guchar *)body.data, (gssize)body.length);
    g_strlcpy(position.digest, g_checksum_get_string(digest), sizeof position.digest);
    return position;
}

/* Take the next delivery. `found` is set if it is the first for the probe's own subscription. */
static bool look_at_next(struct session *session, int wait_s, bool *came, struct position *found,
                         GError **error)
{
    amqp_envelope_t envelope;

    if (!session_await(session, wait_s, &envelope, error))
        return false;
    *came = envelope.delivery_tag;
    if (found->offset == NO_OFFSET && span_is(span_of_bytes(envelope.consumer_tag), TAG))
        *found = position_of(&envelope.message.properties, span_of_bytes(envelope.message.body));
    amqp_destroy_envelope(&envelope);
    return true;
}

/* End the subscriptions, and look through what they had been sent. */
static bool finish(struct session *session, struct position *found, GError **error)
{
    if (!session_close_channel(session, error))
        return false;
    for (bool came = true; came;) {
        if (!look_at_next(session, 0, &came, found, error))
            return false;
    }
    amqp_maybe_release_buffers(session->connection);
    return session_open_channel(session, error);
}

bool probe_renew_channel(struct session *session, GError **error)
{
    return finish(session, &(struct position){.offset = NO_OFFSET}, error);
}

/*
 * A subscription that starts past the end just stays silent. So subscribe to the last message as
 * well. That subscription is served no sooner than the first, so its delivery ends the wait.
 */
bool probe_at(struct session *session, const char *queue, amqp_table_entry_t start,
              struct position *found, GError **error)
{
    bool came;

    *found = (struct position){.offset = NO_OFFSET};
    if (!session_subscribe(session, queue, TAG, 1, start, error) ||
        !session_subscribe(session, queue, "end", 1, text_argument(STREAM_OFFSET, "last"), error) ||
        !look_at_next(session, STREAM_WAIT_S, &came, found, error))
        return false;
    return came ? finish(session, found, error)
                : session_fail(session, INBOX_ERROR_UNAVAILABLE,
                               "it did not deliver a message of the stream in time", error);
}

bool probe_has_messages(struct session *session, const char *queue, bool *has, GError **error)
{
    struct position first = {.offset = NO_OFFSET};

    return session_subscribe(session, queue, TAG, 1, text_argument(STREAM_OFFSET, "first"),
                             error) &&
           look_at_next(session, EMPTY_AFTER_S, has, &first, error) &&
           finish(session, &first, error);
}
