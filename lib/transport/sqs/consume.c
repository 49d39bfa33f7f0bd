#include "base/log.h"
#include "transport/sqs/api.h"
#include "transport/sqs/attributes.h"
#include "transport/sqs/drivers.h"

#define LONGEST_WAIT_S 20
#define DEFAULT_VISIBILITY_S 30
#define LONGEST_VISIBILITY_S (12 * 3600)
#define MAX_RECEIVES 8
#define MAX_UPDATES 16 /* requests at once to delete, and as many to extend */
#define MAX_DELETE_TRIES 3

/* With wait=0 an empty answer comes at once, and each one is billed. */
#define SHORT_POLL_PAUSE_MS 200

/* A receive that is older than this is waiting on an empty queue, and a stop abandons it. */
#define PROMPT_ANSWER_MS 3000

/* A message that was received and is hidden from other consumers. */
struct hidden_message {
    GList place; /* in `hidden`, until its receipt comes */
    int64_t extend_at_ms;
    int tries;
    char handle[];
};

struct consumer {
    struct api api;
    struct source *source;
    int wait_s;
    int visibility_s;
    GQueue hidden;    /* the next to extend first */
    GQueue deletable; /* struct hidden_message */
    int wanted_receives;
    int receives;
    int asked; /* the number of messages that those receives asked for */
    int deletes;
    int extensions;
    bool cannot_extend; /* the last request to extend visibility failed */
    int64_t receive_at_ms;
    int64_t last_asked_ms;
    bool stopping;
    GError *failure; /* of a receive; it ends the connection once nothing is held */
};

static bool open_consumer(void *state, struct link *link, void *source, GError **error)
{
    struct consumer *consumer = state;

    consumer->source = source;
    consumer->wait_s = LONGEST_WAIT_S;
    consumer->visibility_s = DEFAULT_VISIBILITY_S;
    consumer->wanted_receives = 1;
    return url_seconds(link->url, "wait", 0, LONGEST_WAIT_S, &consumer->wait_s, error) &&
           url_seconds(link->url, "visibility", 1, LONGEST_VISIBILITY_S, &consumer->visibility_s,
                       error) &&
           api_open(&consumer->api, link, consumer, error);
}

static void plan_extension(struct consumer *consumer, struct hidden_message *message)
{
    message->extend_at_ms = clock_ms() + (int64_t)consumer->visibility_s * 1000 / 3;
    g_queue_push_tail_link(&consumer->hidden, &message->place);
}

static void emit(struct consumer *consumer, json_t *received)
{
    const char *handle = api_text(received, "ReceiptHandle");
    struct hidden_message *message = g_malloc0(sizeof *message + strlen(handle) + 1);
    struct span body =
        attributes_read(source_begin(consumer->source), received, consumer->api.fifo);

    message->place.data = message;
    g_stpcpy(message->handle, handle);
    plan_extension(consumer, message);
    source_emit(consumer->source, body, message);
}

/* `items` is as long as the number of messages that were asked for. */
static bool on_received(void *state, GPtrArray *items, json_t *reply, GError **error)
{
    struct consumer *consumer = state;
    json_t *messages = json_object_get(reply, "Messages");
    size_t count = json_array_size(messages);

    consumer->receives--;
    consumer->asked -= (int)items->len;
    if (consumer->stopping)
        link_wake_within(consumer->api.link, 0);
    if (error_is(*error, INBOX_ERROR_DATA))
        (*error)->code = INBOX_ERROR_SETUP;
    for (size_t i = 0; i < count && !source_is_ending(consumer->source); i++)
        emit(consumer, json_array_get(messages, i));
    /*
     * Commit now. A FIFO queue gives no more of a group until these messages are deleted, and a
     * failed receive is not reported until the messages that we hold are deleted.
     */
    if (consumer->api.fifo || !reply)
        source_flush(consumer->source);
    consumer->wanted_receives =
        CLAMP(consumer->wanted_receives + (count == items->len ? 1 : -1), 1, MAX_RECEIVES);
    if (!count && !consumer->wait_s)
        consumer->receive_at_ms = clock_ms() + SHORT_POLL_PAUSE_MS;
    if (!reply && !consumer->failure)
        consumer->failure = g_steal_pointer(error);
    return true;
}

static json_t *describe_receive(const struct consumer *consumer, int count)
{
    g_autofree char *attempt = g_uuid_string_random();

    /* With an attempt's id, a FIFO queue repeats an answer that was lost on its way. */
    return json_pack(
        "{si si si s[s] s[s] s[s] ss*}", "MaxNumberOfMessages", count, "WaitTimeSeconds",
        consumer->wait_s, "VisibilityTimeout", consumer->visibility_s, "MessageAttributeNames",
        "All", "MessageSystemAttributeNames", "MessageGroupId", "AttributeNames", "MessageGroupId",
        "ReceiveRequestAttemptId", consumer->api.fifo ? attempt : NULL);
}

static void receive(struct consumer *consumer)
{
    while (!consumer->stopping && !consumer->failure &&
           consumer->receives < consumer->wanted_receives) {
        int count = MIN(source_room(consumer->source) - consumer->asked, SQS_MAX_BATCH);
        GPtrArray *items;

        if (count <= 0)
            return;
        if (clock_ms() < consumer->receive_at_ms) {
            link_wake_within(consumer->api.link, consumer->receive_at_ms - clock_ms());
            return;
        }
        items = g_ptr_array_new();
        g_ptr_array_set_size(items, count);
        consumer->receives++;
        consumer->asked += count;
        consumer->last_asked_ms = clock_ms();
        api_call(&consumer->api, "ReceiveMessage", describe_receive(consumer, count), on_received,
                 items);
    }
}

static json_t *add_entry(json_t *entries, const struct hidden_message *message)
{
    json_t *entry = api_entry(json_array_size(entries));

    json_object_set_new(entry, "ReceiptHandle", json_string(message->handle));
    json_array_append_new(entries, entry);
    return entry;
}

static void note_failed_delete(struct consumer *consumer, GPtrArray *batch, guint position,
                               const json_t *failure)
{
    struct hidden_message *message = batch->pdata[position];

    if (!json_is_true(json_object_get(failure, "SenderFault")) &&
        ++message->tries < MAX_DELETE_TRIES) {
        g_queue_push_tail(&consumer->deletable, g_steal_pointer(&batch->pdata[position]));
        return;
    }
    log_warn("ack_failed", "SQS did not delete a stored message, so it will be delivered again: %s",
             api_text(failure, "Code"));
    source_ack_failed(consumer->source);
}

static bool on_deleted(void *state, GPtrArray *batch, json_t *reply, GError **error)
{
    struct consumer *consumer = state;

    consumer->deletes--;
    for (guint i = 0; i < batch->len; i++) {
        if (!reply)
            source_ack_failed(consumer->source);
        else if (!api_find_entry(reply, "Successful", i))
            note_failed_delete(consumer, batch, i, api_find_entry(reply, "Failed", i));
    }
    return reply || error_is(*error, INBOX_ERROR_DATA);
}

static void delete_stored(struct consumer *consumer)
{
    for (; consumer->deletable.length && consumer->deletes < MAX_UPDATES; consumer->deletes++) {
        GPtrArray *batch = g_ptr_array_new_with_free_func(g_free);
        json_t *entries = json_array();

        while (consumer->deletable.length && batch->len < SQS_MAX_BATCH) {
            add_entry(entries, g_queue_peek_head(&consumer->deletable));
            g_ptr_array_add(batch, g_queue_pop_head(&consumer->deletable));
        }
        api_call(&consumer->api, "DeleteMessageBatch", json_pack("{so}", "Entries", entries),
                 on_deleted, batch);
    }
}

/* A failed extension is tried again at its next turn. At worst, the message is delivered again. */
static bool on_extended(void *state, G_GNUC_UNUSED GPtrArray *items, json_t *reply, GError **error)
{
    struct consumer *consumer = state;
    const json_t *failure = json_array_get(json_object_get(reply, "Failed"), 0);

    consumer->extensions--;
    if (failure)
        log_info("lock_lost", "SQS did not extend a message's visibility timeout: %s",
                 api_text(failure, "Code"));
    if (!reply && !consumer->cannot_extend)
        log_warn("lock_lost",
                 "cannot extend visibility timeouts, so messages may be delivered again: %s",
                 (*error)->message);
    consumer->cannot_extend = !reply;
    return true;
}

static void extend_due(struct consumer *consumer)
{
    for (; consumer->hidden.length && consumer->extensions < MAX_UPDATES; consumer->extensions++) {
        const struct hidden_message *first = g_queue_peek_head(&consumer->hidden);
        json_t *entries;

        if (first->extend_at_ms > clock_ms()) {
            link_wake_within(consumer->api.link, first->extend_at_ms - clock_ms());
            return;
        }
        entries = json_array();
        for (guint i = MIN(consumer->hidden.length, SQS_MAX_BATCH); i > 0; i--) {
            struct hidden_message *message = g_queue_pop_head_link(&consumer->hidden)->data;

            json_object_set_new(add_entry(entries, message), "VisibilityTimeout",
                                json_integer(consumer->visibility_s));
            plan_extension(consumer, message);
        }
        api_call(&consumer->api, "ChangeMessageVisibilityBatch",
                 json_pack("{so}", "Entries", entries), on_extended, NULL);
    }
}

static bool is_busy(void *state)
{
    const struct consumer *consumer = state;

    return consumer->deletable.length || consumer->deletes;
}

/* Report a failed receive only once no messages are held, since SQS counts each redelivery. */
static bool check_failure(struct consumer *consumer, GError **error)
{
    if (!consumer->failure || consumer->hidden.length || consumer->receives || is_busy(consumer))
        return true;
    return error_pass(error, &consumer->failure);
}

static bool step(void *state, GError **error)
{
    struct consumer *consumer = state;

    if (!api_work(&consumer->api, error) || !check_failure(consumer, error))
        return false;
    if (consumer->api.link->up) {
        delete_stored(consumer);
        extend_due(consumer);
        receive(consumer);
    }
    source_set_waiting(consumer->source, consumer->failure);
    api_listen(&consumer->api);
    return true;
}

static void stored(void *state, void *tag)
{
    struct consumer *consumer = state;
    struct hidden_message *message = tag;

    g_queue_unlink(&consumer->hidden, &message->place);
    g_queue_push_tail(&consumer->deletable, message);
}

static bool is_receiving(void *state)
{
    struct consumer *consumer = state;
    int64_t left_ms = consumer->last_asked_ms + PROMPT_ANSWER_MS - clock_ms();

    consumer->stopping = true;
    link_wake_within(consumer->api.link, left_ms);
    return consumer->receives && left_ms > 0;
}

static void close_consumer(void *state)
{
    struct consumer *consumer = state;

    api_close(&consumer->api);
    while (consumer->hidden.length)
        g_free(g_queue_pop_head_link(&consumer->hidden)->data);
    g_queue_clear_full(&consumer->deletable, g_free);
    g_clear_error(&consumer->failure);
}

/* A queue lets all of its consumers together hold about 120,000 messages. */
const struct source_driver sqs_source = {
    .link = {sizeof(struct consumer), open_consumer, step, close_consumer},
    .max_window = 100000,
    .stored = stored,
    .is_busy = is_busy,
    .is_receiving = is_receiving,
};
