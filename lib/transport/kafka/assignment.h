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
    rd_kafka_topic_partition_list_t *unheard; /* no record or end seen from these yet */
    bool begins_at_end;
    bool is_member; /* false until the group assigns, and while it rebalances */
};

void assignment_init(struct assignment *assignment, struct client *client);
void assignment_clear(struct assignment *assignment);

/* Call between client_configure() and client_connect(). */
bool assignment_configure(struct assignment *assignment, GError **error);

/* Begin to read these partitions. Blocks for the group's offsets. False if the client failed. */
bool assignment_accept(struct assignment *assignment, rd_kafka_topic_partition_list_t *partitions);

/* For the rebalance callback. */
void assignment_revoke(struct assignment *assignment, rd_kafka_topic_partition_list_t *partitions);

/*
 * Take note of a record or of a partition's end, and warn if the offset has jumped. Returns false
 * if the offset has gone back. The group's offset has then been moved back too, and the offsets of
 * records that were read from the partition before must not be stored.
 */
bool assignment_follow(struct assignment *assignment, const rd_kafka_message_t *record);

/* Who must still answer before the source can tell that it is idle, in words. NULL if nobody. */
const char *assignment_awaited(const struct assignment *assignment);

/* For librdkafka's lists. */
rd_kafka_topic_partition_t *partitions_find_or_add(rd_kafka_topic_partition_list_t *list,
                                                   const char *topic, int32_t partition);
void partitions_empty(rd_kafka_topic_partition_list_t *list);
