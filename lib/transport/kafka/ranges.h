/* The partitions that a URL names, as in partitions=0-3,8. */
#pragma once

#include "transport/url.h"

#include <librdkafka/rdkafka.h>

/* `ranges` stays NULL if the URL has no such parameter. Otherwise the caller frees it. */
bool ranges_parse(const struct url *url, GArray **ranges, GError **error);

/*
 * Add the partitions in `ranges` to `list`, for a topic of `count` partitions. Fails with
 * INBOX_ERROR_NOT_FOUND if the topic lacks one of them.
 */
bool ranges_select(const GArray *ranges, const char *topic, int count,
                   rd_kafka_topic_partition_list_t *list, GError **error);
