#include "transport/kafka/assignment.h"

#include "base/log.h"

#include <inttypes.h>

#define RESET "auto.offset.reset"

rd_kafka_topic_partition_t *partitions_find_or_add(rd_kafka_topic_partition_list_t *list,
                                                   const char *topic, int32_t partition)
{
    rd_kafka_topic_partition_t *found = rd_kafka_topic_partition_list_find(list, topic, partition);

    return found ? found : rd_kafka_topic_partition_list_add(list, topic, partition);
}

void partitions_empty(rd_kafka_topic_partition_list_t *list)
{
    while (list->cnt)
        rd_kafka_topic_partition_list_del_by_idx(list, list->cnt - 1);
}

void assignment_init(struct assignment *assignment, struct client *client)
{
    *assignment = (struct assignment){
        .client = client,
        .due = rd_kafka_topic_partition_list_new(0),
        .unheard = rd_kafka_topic_partition_list_new(0),
    };
}

void assignment_clear(struct assignment *assignment)
{
    rd_kafka_topic_partition_list_destroy(assignment->due);
    rd_kafka_topic_partition_list_destroy(assignment->unheard);
}

/* librdkafka returns a value under the first of its aliases, so "latest" reads as "largest". */
bool assignment_configure(struct assignment *assignment, GError **error)
{
    g_autofree char *policy = client_get_setting(assignment->client, RESET);

    assignment->begins_at_end = g_strcmp0(policy, "largest") == 0;
    rd_kafka_conf_set(assignment->client->settings, RESET, "earliest", NULL, 0);
    return g_strcmp0(policy, "error") != 0 ||
           error_set(error, INBOX_ERROR_USAGE, "the URL's " RESET " must be earliest or latest");
}

/* If `code` is an error, mark the client as failed and return false. */
static bool check(struct assignment *assignment, rd_kafka_resp_err_t code, const char *action)
{
    g_autofree char *reason = NULL;

    if (!code)
        return true;
    reason = g_strdup_printf("cannot %s: %s", action, rd_kafka_err2str(code));
    client_note_error(assignment->client, code, reason);
    client_fail(assignment->client, INBOX_ERROR_UNAVAILABLE, reason);
    return false;
}

/* By itself librdkafka commits an offset only after a record, and never a lower one. */
static bool commit_now(struct assignment *assignment, const char *topic, int32_t partition,
                       int64_t offset)
{
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(1);
    rd_kafka_topic_partition_t *entry = rd_kafka_topic_partition_list_add(list, topic, partition);
    rd_kafka_resp_err_t code;

    /* Replace the stored offset. This fails harmlessly if the partition has not been read yet. */
    entry->offset = offset;
    rd_kafka_offsets_store(assignment->client->kafka, list);
    entry->err = RD_KAFKA_RESP_ERR_NO_ERROR;
    code = rd_kafka_commit(assignment->client->kafka, list, false);
    rd_kafka_topic_partition_list_destroy(list);
    return check(assignment, code, "commit an offset");
}

/* Commit the end offset, or each run would skip the records that came since the last run. */
static bool begin_at_end(struct assignment *assignment, rd_kafka_topic_partition_t *partition)
{
    int64_t first;
    rd_kafka_resp_err_t code = rd_kafka_query_watermark_offsets(
        assignment->client->kafka, partition->topic, partition->partition, &first,
        &partition->offset, LINK_TIMEOUT_MS);

    if (!check(assignment, code, "find the end of a partition") ||
        !commit_now(assignment, partition->topic, partition->partition, partition->offset))
        return false;
    if (first < partition->offset)
        log_warn("offset_reset",
                 "%s/%d: the group has no offset yet, so " RESET "=latest skips offsets %" PRId64
                 " to %" PRId64,
                 partition->topic, partition->partition, first, partition->offset - 1);
    return true;
}

static bool find_starts(struct assignment *assignment, rd_kafka_topic_partition_list_t *partitions)
{
    static const char action[] = "read the group's offsets";

    if (partitions->cnt &&
        !check(assignment,
               rd_kafka_committed(assignment->client->kafka, partitions, LINK_TIMEOUT_MS), action))
        return false;
    for (int i = 0; i < partitions->cnt; i++) {
        rd_kafka_topic_partition_t *partition = &partitions->elems[i];

        if (!check(assignment, partition->err, action))
            return false;
        if (partition->offset < 0 && !assignment->begins_at_end)
            partition->offset = RD_KAFKA_OFFSET_BEGINNING;
        else if (partition->offset < 0 && !begin_at_end(assignment, partition))
            return false;
    }
    return true;
}

/* Have librdkafka start or stop reading these partitions, as the group's protocol requires. */
static bool apply(struct assignment *assignment, rd_kafka_topic_partition_list_t *partitions,
                  bool start)
{
    rd_kafka_t *kafka = assignment->client->kafka;
    rd_kafka_error_t *error;
    rd_kafka_resp_err_t code;

    if (g_strcmp0(rd_kafka_rebalance_protocol(kafka), "COOPERATIVE") == 0) {
        error = start ? rd_kafka_incremental_assign(kafka, partitions)
                      : rd_kafka_incremental_unassign(kafka, partitions);
        code = rd_kafka_error_code(error);
        rd_kafka_error_destroy(error);
    } else {
        code = rd_kafka_assign(kafka, start ? partitions : NULL);
    }
    return check(assignment, code, "change the partitions that are read");
}

bool assignment_accept(struct assignment *assignment, rd_kafka_topic_partition_list_t *partitions)
{
    bool found = find_starts(assignment, partitions);

    /* librdkafka waits for an answer, even if it is about to be closed. */
    if (!found)
        partitions_empty(partitions);
    for (int i = 0; i < partitions->cnt; i++) {
        const rd_kafka_topic_partition_t *each = &partitions->elems[i];

        partitions_find_or_add(assignment->due, each->topic, each->partition)->offset =
            each->offset;
        partitions_find_or_add(assignment->unheard, each->topic, each->partition);
    }
    assignment->is_member = apply(assignment, partitions, true) && found;
    return assignment->is_member;
}

void assignment_revoke(struct assignment *assignment, rd_kafka_topic_partition_list_t *partitions)
{
    for (int i = 0; i < partitions->cnt; i++)
        rd_kafka_topic_partition_list_del(assignment->unheard, partitions->elems[i].topic,
                                          partitions->elems[i].partition);
    apply(assignment, partitions, false);
    assignment->is_member = false;
}

/* Compaction and transactions leave gaps too, but only retention moves the start of the log. */
static void note_gap(const struct assignment *assignment, const rd_kafka_topic_partition_t *due,
                     int64_t offset)
{
    int64_t first;
    int64_t end;

    if (!rd_kafka_get_watermark_offsets(assignment->client->kafka, due->topic, due->partition,
                                        &first, &end) &&
        first > due->offset)
        log_warn("records_lost",
                 "%s/%d: Kafka deleted offsets %" PRId64 " to %" PRId64 " (up to %" PRId64
                 " records) before they were read; continuing from the oldest remaining record",
                 due->topic, due->partition, due->offset, MIN(first, offset) - 1,
                 MIN(first, offset) - due->offset);
}

static void go_back(struct assignment *assignment, const rd_kafka_topic_partition_t *due,
                    int64_t offset)
{
    log_warn("offset_reset",
             "%s/%d: offset %" PRId64 " is past the end of the partition, which was truncated or "
             "created again; reading it from offset %" PRId64,
             due->topic, due->partition, due->offset, offset);
    commit_now(assignment, due->topic, due->partition, offset);
}

bool assignment_follow(struct assignment *assignment, const rd_kafka_message_t *record)
{
    const char *topic = rd_kafka_topic_name(record->rkt);
    rd_kafka_topic_partition_t *due =
        partitions_find_or_add(assignment->due, topic, record->partition);
    bool is_end = record->err == RD_KAFKA_RESP_ERR__PARTITION_EOF;
    bool went_back = record->offset < due->offset;

    if (went_back)
        go_back(assignment, due, record->offset);
    else if (due->offset >= 0 && record->offset > due->offset)
        note_gap(assignment, due, record->offset);
    due->offset = record->offset + !is_end;
    /* A backlog in one partition can delay the answers for the others for a long time. */
    if (is_end)
        rd_kafka_topic_partition_list_del(assignment->unheard, topic, record->partition);
    else
        partitions_empty(assignment->unheard);
    return !went_back;
}

const char *assignment_awaited(const struct assignment *assignment)
{
    if (!assignment->is_member)
        return "the consumer group";
    return assignment->unheard->cnt ? "the leader of a partition" : NULL;
}
