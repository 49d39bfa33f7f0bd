#include "transport/kafka/client.h"
#include "transport/kafka/drivers.h"
#include "transport/kafka/record.h"

struct producer {
    struct client client;
    struct publisher *publisher;
    const char *topic;
};

static const struct client_setting settings[] = {
    {"enable.idempotence", "true", true},
    {"request.required.acks", "-1", true},
    {"delivery.report.only.error", "false", true},
    {"partitioner", "murmur2_random", false}, /* a key goes where Java's producer sends it */
    {0},
};

/* The broker refuses a whole batch for one record, so the publisher is left to find which. */
static enum inbox_error classify(rd_kafka_resp_err_t code)
{
    switch (code) {
    case RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE:
    case RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE:
    case RD_KAFKA_RESP_ERR_INVALID_RECORD:
    case RD_KAFKA_RESP_ERR_INVALID_MSG:
        return INBOX_ERROR_DATA;
    default:
        return INBOX_ERROR_UNAVAILABLE;
    }
}

static void on_delivered(G_GNUC_UNUSED rd_kafka_t *kafka, const rd_kafka_message_t *record,
                         void *state)
{
    struct producer *producer = state;

    if (!record->err) {
        publisher_answer(producer->publisher, record->_private, PUBLISHER_DONE, NULL);
        return;
    }
    client_note_error(&producer->client, record->err, rd_kafka_err2str(record->err));
    client_fail(&producer->client, classify(record->err), rd_kafka_err2str(record->err));
}

static bool open_producer(void *state, struct link *link, void *publisher, GError **error)
{
    struct producer *producer = state;
    char *topics[] = {(char *)url_text(link->url, "topic"), NULL};

    producer->publisher = publisher;
    producer->topic = topics[0];
    if (!client_configure(&producer->client, link, settings, error))
        return false;
    if (strchr(producer->topic, ','))
        return error_set(error, INBOX_ERROR_USAGE,
                         "the URL lists several topics, but messages can be published to only one");
    rd_kafka_conf_set_dr_msg_cb(producer->client.settings, on_delivered);
    if (!client_connect(&producer->client, RD_KAFKA_PRODUCER, topics, error))
        return false;
    link_set_up(link);
    return true;
}

static void send_parcel(struct producer *producer, struct parcel *parcel)
{
    struct record record = record_write(parcel);
    rd_kafka_resp_err_t code = rd_kafka_producev(
        producer->client.kafka, RD_KAFKA_V_TOPIC(producer->topic),
        RD_KAFKA_V_KEY(record.key.data, record.key.length),
        RD_KAFKA_V_VALUE((void *)record.value.data, record.value.length),
        RD_KAFKA_V_HEADERS(record.headers), RD_KAFKA_V_OPAQUE(parcel), RD_KAFKA_V_END);

    if (!code)
        return;
    rd_kafka_headers_destroy(record.headers);
    if (code == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE)
        publisher_answer(producer->publisher, parcel, PUBLISHER_DEAD,
                         "it is larger than the producer's message.max.bytes");
    else if (code == RD_KAFKA_RESP_ERR__QUEUE_FULL)
        publisher_answer(producer->publisher, parcel, PUBLISHER_SNOOZE, rd_kafka_err2str(code));
    else
        on_delivered(NULL, &(rd_kafka_message_t){.err = code}, producer);
}

static bool step(void *state, GError **error)
{
    struct producer *producer = state;
    struct parcel *parcel;

    client_listen(&producer->client);
    rd_kafka_poll(producer->client.kafka, 0);
    if (!client_check(&producer->client, error))
        return false;
    while (!producer->client.failure && (parcel = publisher_take(producer->publisher)))
        send_parcel(producer, parcel);
    return client_check(&producer->client, error);
}

static void close_producer(void *state)
{
    struct producer *producer = state;

    if (producer->client.kafka)
        rd_kafka_purge(producer->client.kafka, RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT);
    client_close(&producer->client);
}

const struct link_driver kafka_publisher = {sizeof(struct producer), open_producer, step,
                                            close_producer};
