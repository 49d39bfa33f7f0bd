/* One connection to RabbitMQ, with one channel. */
#pragma once

#include "base/span.h"
#include "transport/amqp/write_guard.h"
#include "transport/link.h"

#include <amqp.h>

#define SESSION_CHANNEL 1

struct session {
    amqp_connection_state_t connection;
    struct link *link;
    struct write_guard *guard; /* NULL until it has logged in */
    char *name;                /* "the broker at HOST:PORT" */
    int64_t heartbeat_at_ms;
    int close_code;    /* the reply code with which the broker last closed the channel */
    bool is_unchecked; /* the broker refused to say whether the URL's queue or exchange exists */
};

static inline struct span span_of_bytes(amqp_bytes_t bytes)
{
    return (struct span){bytes.len ? bytes.bytes : "", bytes.len};
}

/* Arguments for a declaration or a subscription. They point to the text that they are given. */
static inline amqp_table_entry_t text_argument(const char *name, const char *text)
{
    return (amqp_table_entry_t){amqp_cstring_bytes(name),
                                {AMQP_FIELD_KIND_UTF8, {.bytes = amqp_cstring_bytes(text)}}};
}

static inline amqp_table_entry_t number_argument(const char *name, int64_t number)
{
    return (amqp_table_entry_t){amqp_cstring_bytes(name), {AMQP_FIELD_KIND_I64, {.i64 = number}}};
}

/* Prepare a zeroed session. Nothing connects yet, but session_close() must follow. */
void session_init(struct session *session, struct link *link);

/* Connect to the node whose turn it is, log in and open the channel. It blocks. */
bool session_connect(struct session *session, GError **error);

/* Open the channel again, after either side has closed it. */
bool session_open_channel(struct session *session, GError **error);

/* Close the channel, which ends its subscriptions. Deliveries already sent can still be read. */
bool session_close_channel(struct session *session, GError **error);

/* Consume a queue. `tag` tells this subscription's deliveries from those of another. */
bool session_subscribe(struct session *session, const char *queue, const char *tag, int prefetch,
                       amqp_table_entry_t argument, GError **error);

/* Send a message. This blocks while the socket is full, but fails if the broker falls silent. */
bool session_publish(struct session *session, const char *exchange, const char *key, bool mandatory,
                     const amqp_basic_properties_t *properties, amqp_bytes_t body, GError **error);

/*
 * Block until a whole delivery has come. If none does in time, or on failure, `envelope` is all
 * zeros. Free it with amqp_destroy_envelope().
 */
bool session_await(struct session *session, int wait_s, amqp_envelope_t *envelope, GError **error);

/* Check the answer to the last request. */
bool session_check(struct session *session, GError **error);

/* Set an error that names the node, and return false. */
bool session_fail(const struct session *session, enum inbox_error code, const char *cause,
                  GError **error);

/* Check what a librabbitmq call returned. */
bool session_check_status(const struct session *session, int status, GError **error);

/*
 * Read the next frame without waiting. If there is none yet, its type is 0, and the link wakes when
 * more arrives. It is an error if the broker has closed the channel or the connection.
 */
bool session_read(struct session *session, amqp_frame_t *frame, GError **error);

/* Call at every step: librabbitmq sends heartbeats only while it reads. */
bool session_keep_alive(struct session *session, GError **error);

void session_close(struct session *session);
