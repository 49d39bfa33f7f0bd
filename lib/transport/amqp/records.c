#include "transport/amqp/records.h"

#include "transport/amqp/probe.h"

/* The records are all read at each connection, so only a few hundred are kept. */
#define SEGMENT_BYTES 32768
#define TOTAL_BYTES 65536

#define MARK "read by "

bool records_append(struct session *session, const char *name, const char *record, GError **error)
{
    return session_publish(session, "", name, false, NULL, amqp_cstring_bytes(record), error);
}

static bool declare(struct session *session, const char *name, GError **error)
{
    amqp_table_entry_t arguments[] = {
        text_argument("x-queue-type", "stream"),
        number_argument("x-stream-max-segment-size-bytes", SEGMENT_BYTES),
        number_argument("x-max-length-bytes", TOTAL_BYTES),
    };

    amqp_queue_declare(session->connection, SESSION_CHANNEL, amqp_cstring_bytes(name), false, true,
                       false, false, (amqp_table_t){G_N_ELEMENTS(arguments), arguments});
    return session_check(session, error);
}

/* A stream does not say where it ends, so append a unique marker and read up to it. */
bool records_read(struct session *session, const char *name, GString *record, GError **error)
{
    g_autofree char *uuid = g_uuid_string_random();
    g_autofree char *mark = g_strconcat(MARK, uuid, NULL);

    if (!declare(session, name, error) ||
        !session_subscribe(session, name, "records", G_MAXUINT16,
                           text_argument(STREAM_OFFSET, "first"), error) ||
        !records_append(session, name, mark, error))
        return false;
    for (;;) {
        g_autofree char *text = NULL;
        amqp_envelope_t envelope;

        if (!session_await(session, STREAM_WAIT_S, &envelope, error))
            return false;
        if (!envelope.delivery_tag)
            return session_fail(session, INBOX_ERROR_UNAVAILABLE,
                                "it did not deliver the saved state in time", error);
        text = g_strndup(span_of_bytes(envelope.message.body).data, envelope.message.body.len);
        amqp_destroy_envelope(&envelope);
        if (g_str_equal(text, mark))
            return probe_renew_channel(session, error);
        if (!g_str_has_prefix(text, MARK))
            g_string_assign(record, text);
    }
}
