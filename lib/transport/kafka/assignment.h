/*
 * The partitions that a consumer has from its group or its URL, and the offset that is due next in
 * each.
 *
 * librdkafka is always told to go to the oldest record when an offset is out of range, so no record
 * that exists is skipped. The URL's auto.offset.reset decides only where a new group begins.
 */
#pragma once

#include "transport/kafka/client.h"

struct assignment {
    struct client *client;
    rd_kafka_topic_partition_list_t *due;
    rd_kafka_topic_partition_list_t *unheard; /* that have given neither a record nor their end */
    bool begins_at_end;
    bool is_member; /* false until the group assigns, and while it rebalances */
};

void assignment_init(struct assignment *assignment, struct client *client);
void assignment_clear(struct assignment *assignment);

/* Call between client_configure() and client_connect(). */
bool assignment_configure(struct assignment *assignment, GError **error);

/* Begin to read these. This blocks for the group's offsets; if false, the client failed. */
bool assignment_accept(struct assignment *assignment, rd_kafka_topic_partition_list_t *partitions);

/* For the rebalance callback. */
void assignment_revoke(struct assignment *assignment, rd_kafka_topic_partition_list_t *partitions);

/*
 * Take note of a record or of a partition's end, and warn if the offset has jumped. False if it has
 * gone back: the group's offset then has too, and no earlier one of the partition may be stored.
 */
bool assignment_follow(struct assignment *assignment, const rd_kafka_message_t *record);

/* Who must still answer before the source can tell that it is idle, in words. NULL if nobody. */
const char *assignment_awaited(const struct assignment *assignment);

/* For librdkafka's lists. */
rd_kafka_topic_partition_t *partitions_find_or_add(rd_kafka_topic_partition_list_t *list,
                                                   const char *topic, int32_t partition);
void partitions_empty(rd_kafka_topic_partition_list_t *list);
