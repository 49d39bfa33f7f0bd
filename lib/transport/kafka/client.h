/* A librdkafka consumer or producer, set up from a URL and watched for failure. */
#pragma once

#include "transport/link.h"

#include <librdkafka/rdkafka.h>

/* A setting of librdkafka's. A table ends with an empty one. */
struct client_setting {
    const char *name;
    const char *value;
    bool fixed; /* delivery guarantees depend on it, so the URL cannot change it */
};

/* This must be first in a driver's state, since librdkafka's callbacks get one pointer for both. */
struct client {
    struct link *link;
    rd_kafka_conf_t *settings; /* for the driver's callbacks, until client_connect() */
    rd_kafka_t *kafka;
    rd_kafka_topic_t *topic; /* one of the URL's, to ask the cluster about */
    rd_kafka_queue_t *events;
    int wake_fd;
    bool uses_token;
    bool scram_is_flawed; /* it uses SCRAM, and Kafka 4 refuses this librdkafka's SCRAM */
    bool in_doubt;        /* librdkafka has said that all brokers are down */
    char *last_error;     /* that librdkafka reported */
    GError *failure;
};

/* Prepare `client->settings`: apply `settings` first, and then the URL's parameters. */
bool client_configure(struct client *client, struct link *link,
                      const struct client_setting *settings, GError **error);

/* A setting's current value, which must be short. The caller frees it. NULL if it is unknown. */
char *client_get_setting(const struct client *client, const char *name);

/* Create the client, and wait until the cluster has answered for each of `topics`. */
bool client_connect(struct client *client, rd_kafka_type_t type, char *const *topics,
                    GError **error);

/* How many partitions the topic has. This blocks for the cluster's answer. */
bool client_count_partitions(struct client *client, const char *topic, int *count, GError **error);

/* Take note of an error, which ends the connection if librdkafka cannot recover. */
void client_note_error(struct client *client, rd_kafka_resp_err_t code, const char *reason);

/* End the connection at the next client_check(). Only the first cause is kept. */
void client_fail(struct client *client, enum inbox_error code, const char *reason);

/* Call before polling librdkafka: the link then wakes for whatever comes later. */
void client_listen(struct client *client);

/* Call after polling librdkafka. False if the connection has failed. */
bool client_check(struct client *client, GError **error);

void client_close(struct client *client);
