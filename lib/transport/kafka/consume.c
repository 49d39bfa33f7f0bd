/*
 * An offset is stored in librdkafka only after its record's receipt, and librdkafka commits only
 * stored offsets: on a timer, when a partition is revoked, and on closing. A partition's records
 * are printed in order and receipts come in order, so every record before a stored offset is in the
 * inbox, even if the partition was revoked and assigned again in between.
 */
#include "base/log.h"
#include "transport/kafka/assignment.h"
#include "transport/kafka/drivers.h"
#include "transport/kafka/ranges.h"
#include "transport/kafka/record.h"

#define RECORDS_PER_STEP 512

/* Pausing throws away what was fetched ahead, so during a short wait we only stop polling. */
#define PAUSE_AFTER_MS 1000

/* A group waits session.timeout.ms for a member that has crashed. This much is allowed on top. */
#define JOIN_MARGIN_MS 15000

struct record_position {
    const char *topic; /* interned */
    int32_t partition;
    int64_t offset;
};

struct consumer {
    struct client client;
    struct source *source;
    struct assignment assignment;
    GQueue positions;                        /* of the records that await a receipt */
    rd_kafka_topic_partition_list_t *stored; /* since the last step */
    rd_kafka_topic_partition_list_t *paused;
    int64_t room_seen_ms;
    int64_t join_timeout_ms;
    int64_t progress_ms; /* when Kafka last answered, or no answer was awaited */
    GArray *ranges;      /* the URL's partitions; NULL if the group assigns them */
    bool has_begun;
    bool forces_id;
};

static const struct client_setting settings[] = {
    {"enable.auto.offset.store", "false", true},
    {"enable.auto.commit", "true", true},
    {"enable.partition.eof", "true", true},
    {"auto.commit.interval.ms", "1000", false},
    {"auto.offset.reset", "earliest", false},
    {"queued.max.messages.kbytes", "12288", false},
    {"queued.min.messages", "40000", false},
    {"fetch.queue.backoff.ms", "10", false}, /* before librdkafka 2.2 it is always a second */
    {0},
};

/* After such a refusal, librdkafka treats its partitions as lost and stops committing for them. */
static void report_subscribed_members(struct consumer *consumer)
{
    static const char reason[] =
        "cannot commit offsets while the group has members that subscribe to topics: give every "
        "consumer of the group partitions=LIST, or use another group";

    log_warn("ack_failed", "Kafka: %s", reason);
    client_fail(&consumer->client, INBOX_ERROR_SETUP, reason);
}

static void on_commit(G_GNUC_UNUSED rd_kafka_t *kafka, rd_kafka_resp_err_t code,
                      G_GNUC_UNUSED rd_kafka_topic_partition_list_t *offsets, void *state)
{
    struct consumer *consumer = state;

    if (!code || code == RD_KAFKA_RESP_ERR__NO_OFFSET)
        return;
    if (consumer->ranges && (code == RD_KAFKA_RESP_ERR_UNKNOWN_MEMBER_ID ||
                             code == RD_KAFKA_RESP_ERR_ILLEGAL_GENERATION))
        report_subscribed_members(consumer);
    else
        log_warn("ack_failed", "Kafka did not commit offsets: %s", rd_kafka_err2str(code));
    source_ack_failed(consumer->source);
}

static bool subscribe(struct consumer *consumer, char *const *topics, GError **error)
{
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(1);
    rd_kafka_resp_err_t code;

    for (; *topics; topics++)
        partitions_find_or_add(list, *topics, RD_KAFKA_PARTITION_UA);
    code = rd_kafka_subscribe(consumer->client.kafka, list);
    rd_kafka_topic_partition_list_destroy(list);
    consumer->has_begun = !code;
    return !code || error_set(error, INBOX_ERROR_SETUP, "Kafka: %s", rd_kafka_err2str(code));
}

/* Read the URL's partitions without joining the group, which then only keeps the offsets. */
static bool assign(struct consumer *consumer, char *const *topics, GError **error)
{
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(0);
    bool exist = true;
    int count;

    for (; *topics && exist; topics++)
        exist = client_count_partitions(&consumer->client, *topics, &count, error) &&
                ranges_select(consumer->ranges, *topics, count, list, error);
    consumer->has_begun = exist && assignment_accept(&consumer->assignment, list);
    rd_kafka_topic_partition_list_destroy(list);
    if (consumer->has_begun)
        link_set_up(consumer->client.link);
    return exist && client_check(&consumer->client, error);
}

static void on_rebalance(G_GNUC_UNUSED rd_kafka_t *kafka, rd_kafka_resp_err_t code,
                         rd_kafka_topic_partition_list_t *partitions, void *state)
{
    struct consumer *consumer = state;

    if (code != RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS) {
        assignment_revoke(&consumer->assignment, partitions);
        return;
    }
    /* A source that is ending reads no more, so it need not ask where to begin. */
    if (source_is_ending(consumer->source))
        partitions_empty(partitions);
    if (assignment_accept(&consumer->assignment, partitions))
        link_set_up(consumer->client.link);
}

/* A fetch adds to a queue that may be full, so use the smallest size allowed: message.max.bytes. */
static void keep_fetches_small(struct client *client)
{
    g_autofree char *bytes = client_get_setting(client, "message.max.bytes");

    if (bytes && !url_text(client->link->url, "fetch.max.bytes"))
        rd_kafka_conf_set(client->settings, "fetch.max.bytes", bytes, NULL, 0);
}

static bool configure(struct consumer *consumer, struct link *link, GError **error)
{
    struct client *client = &consumer->client;
    const char *group = url_text(link->url, "group");
    g_autofree char *session_ms = NULL;

    if (!client_configure(client, link, settings, error) ||
        !url_flag(link->url, "offset_id", &consumer->forces_id, error) ||
        !ranges_parse(link->url, &consumer->ranges, error) ||
        !assignment_configure(&consumer->assignment, error))
        return false;
    if (!group && !url_text(link->url, "group.id"))
        return error_set(error, INBOX_ERROR_USAGE, "the URL names no group: add &group=NAME");
    if (consumer->forces_id && url_text(link->url, "id_header"))
        return error_set(
            error, INBOX_ERROR_USAGE,
            "the URL cannot have both offset_id and id_header, since each chooses the id");
    if (group)
        rd_kafka_conf_set(client->settings, "group.id", group, NULL, 0);
    keep_fetches_small(client);
    rd_kafka_conf_set_offset_commit_cb(client->settings, on_commit);
    rd_kafka_conf_set_rebalance_cb(client->settings, on_rebalance);
    session_ms = client_get_setting(client, "session.timeout.ms");
    consumer->join_timeout_ms = g_ascii_strtoll(session_ms, NULL, 10) + JOIN_MARGIN_MS;
    return true;
}

static bool open_consumer(void *state, struct link *link, void *source, GError **error)
{
    struct consumer *consumer = state;
    g_auto(GStrv) topics = NULL;

    consumer->source = source;
    consumer->stored = rd_kafka_topic_partition_list_new(0);
    consumer->paused = rd_kafka_topic_partition_list_new(0);
    assignment_init(&consumer->assignment, &consumer->client);
    if (!configure(consumer, link, error))
        return false;
    topics = g_strsplit(url_text(link->url, "topic"), ",", -1);
    if (!client_connect(&consumer->client, RD_KAFKA_CONSUMER, topics, error))
        return false;
    consumer->progress_ms = clock_ms();
    return consumer->ranges ? assign(consumer, topics, error) : subscribe(consumer, topics, error);
}

static void emit(struct consumer *consumer, const rd_kafka_message_t *record)
{
    struct delivery *delivery = source_begin(consumer->source);
    struct record_position *position = g_new(struct record_position, 1);
    const char *topic = g_intern_string(rd_kafka_topic_name(record->rkt));

    *position = (struct record_position){topic, record->partition, record->offset};
    g_queue_push_tail(&consumer->positions, position);
    record_read(delivery, record, consumer->forces_id);
    source_emit(consumer->source, (struct span){record->payload, record->len}, position);
}

static void stored(void *state, void *tag)
{
    struct consumer *consumer = state;
    struct record_position *position = tag;

    if (position->offset != RD_KAFKA_OFFSET_INVALID)
        partitions_find_or_add(consumer->stored, position->topic, position->partition)->offset =
            position->offset + 1;
    g_free(g_queue_pop_head(&consumer->positions));
}

/* Storing fails for a partition that has moved to another member, which reads the records again. */
static void store_offsets(struct consumer *consumer)
{
    if (!consumer->stored->cnt)
        return;
    rd_kafka_offsets_store(consumer->client.kafka, consumer->stored);
    for (int i = 0; i < consumer->stored->cnt; i++) {
        if (consumer->stored->elems[i].err)
            source_ack_failed(consumer->source);
    }
    partitions_empty(consumer->stored);
}

/* A revoked partition stays paused, so remember every partition that has been paused. */
static void pause_assignment(struct consumer *consumer)
{
    rd_kafka_topic_partition_list_t *assignment;

    if (rd_kafka_assignment(consumer->client.kafka, &assignment))
        return;
    rd_kafka_pause_partitions(consumer->client.kafka, assignment);
    for (int i = 0; i < assignment->cnt; i++)
        partitions_find_or_add(consumer->paused, assignment->elems[i].topic,
                               assignment->elems[i].partition);
    rd_kafka_topic_partition_list_destroy(assignment);
}

/* Whether to poll. A source with no room pauses but still polls, to take part in rebalances. */
static bool pause_or_resume(struct consumer *consumer)
{
    if (source_is_ending(consumer->source))
        return false;
    if (source_room(consumer->source)) {
        consumer->room_seen_ms = clock_ms();
        if (consumer->paused->cnt)
            rd_kafka_resume_partitions(consumer->client.kafka, consumer->paused);
        partitions_empty(consumer->paused);
        return true;
    }
    if (clock_ms() - consumer->room_seen_ms < PAUSE_AFTER_MS)
        return false;
    pause_assignment(consumer);
    return true;
}

/* When a partition has gone back, the offsets of its records that await a receipt are invalid. */
static void forget_positions(struct consumer *consumer, const rd_kafka_message_t *record)
{
    const char *topic = g_intern_string(rd_kafka_topic_name(record->rkt));

    for (GList *each = consumer->positions.head; each; each = each->next) {
        struct record_position *position = each->data;

        if (position->topic == topic && position->partition == record->partition)
            position->offset = RD_KAFKA_OFFSET_INVALID;
    }
}

static void take_record(struct consumer *consumer, const rd_kafka_message_t *record)
{
    if (record->err && record->err != RD_KAFKA_RESP_ERR__PARTITION_EOF) {
        client_note_error(&consumer->client, record->err, rd_kafka_message_errstr(record));
        if (!consumer->client.failure)
            log_warn("kafka_error", "Kafka: %s", rd_kafka_message_errstr(record));
        return;
    }
    consumer->progress_ms = clock_ms();
    if (!assignment_follow(&consumer->assignment, record))
        forget_positions(consumer, record);
    if (!record->err)
        emit(consumer, record);
}

/* A service goes on waiting: to join again would only start the group's rebalance over. */
static bool watch_group(struct consumer *consumer, GError **error)
{
    const struct link *link = consumer->client.link;
    const char *awaited = assignment_awaited(&consumer->assignment);
    int64_t waited_ms = clock_ms() - consumer->progress_ms;
    g_autofree char *cause = NULL;

    source_set_waiting(consumer->source, awaited);
    if (!awaited || !source_room(consumer->source))
        consumer->progress_ms = clock_ms();
    else if (waited_ms >= consumer->join_timeout_ms)
        cause = g_strdup_printf("Kafka at %s: %s has not answered for %ds", link->url->hosts,
                                awaited, (int)(waited_ms / 1000));
    if (!cause)
        return true;
    if (link->one_off)
        return error_set(error, INBOX_ERROR_UNAVAILABLE, "%s", cause);
    log_warn("broker_unavailable", "%s; still waiting", cause);
    consumer->progress_ms = clock_ms();
    return true;
}

static bool step(void *state, GError **error)
{
    struct consumer *consumer = state;
    int count = 0;

    store_offsets(consumer);
    client_listen(&consumer->client);
    for (; count < RECORDS_PER_STEP && pause_or_resume(consumer); count++) {
        rd_kafka_message_t *record = rd_kafka_consumer_poll(consumer->client.kafka, 0);

        if (!record)
            break;
        take_record(consumer, record);
        rd_kafka_message_destroy(record);
    }
    /* A poll that served a callback gives nothing, though records may wait behind it. */
    if (source_room(consumer->source) && rd_kafka_queue_length(consumer->client.events))
        link_wake_within(consumer->client.link, 0);
    return client_check(&consumer->client, error) && watch_group(consumer, error);
}

static void close_consumer(void *state)
{
    struct consumer *consumer = state;

    if (consumer->has_begun && !consumer->client.link->failed)
        rd_kafka_consumer_close(consumer->client.kafka);
    rd_kafka_topic_partition_list_destroy(consumer->stored);
    rd_kafka_topic_partition_list_destroy(consumer->paused);
    g_clear_pointer(&consumer->ranges, g_array_unref);
    g_queue_clear_full(&consumer->positions, g_free);
    assignment_clear(&consumer->assignment);
    client_close(&consumer->client);
}

const struct source_driver kafka_source = {
    .link = {sizeof(struct consumer), open_consumer, step, close_consumer},
    .max_window = 1000000,
    .stored = stored,
};
