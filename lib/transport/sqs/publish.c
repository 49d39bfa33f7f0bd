#include "transport/sqs/api.h"
#include "transport/sqs/attributes.h"
#include "transport/sqs/drivers.h"
#include "transport/sqs/refusal.h"

#define MAX_MESSAGE_BYTES ((size_t)MIB)

/* SQS allows a batch as large as MAX_MESSAGE_BYTES, but this also fits its older limit. */
#define MAX_BATCH_BYTES ((size_t)(256 * KIB))

#define MAX_SENDS 8

struct sender {
    struct api api;
    struct publisher *publisher;
    int sends;

    /* The batch that is being filled. */
    json_t *entries;
    GPtrArray *parcels;
    size_t bytes;
};

static bool open_sender(void *state, struct link *link, void *publisher, GError **error)
{
    struct sender *sender = state;

    sender->publisher = publisher;
    return api_open(&sender->api, link, sender, error);
}

static void answer_failure(struct sender *sender, struct parcel *parcel, const json_t *failure)
{
    const char *code = api_text(failure, "Code");
    const char *message = api_text(failure, "Message");
    enum refusal refusal = refusal_of(code, message);
    bool is_own =
        refusal == REFUSAL_UNFIT ||
        (refusal == REFUSAL_UNKNOWN && json_is_true(json_object_get(failure, "SenderFault")));
    g_autofree char *cause = g_strdup_printf("SQS refused it: %s: %s", code, message);

    publisher_answer(sender->publisher, parcel, is_own ? PUBLISHER_RETRY : PUBLISHER_SNOOZE, cause);
}

static bool on_sent(void *state, GPtrArray *parcels, json_t *reply, G_GNUC_UNUSED GError **error)
{
    struct sender *sender = state;

    sender->sends--;
    for (guint i = 0; reply && i < parcels->len; i++) {
        if (api_find_entry(reply, "Successful", i))
            publisher_answer(sender->publisher, parcels->pdata[i], PUBLISHER_DONE, NULL);
        else
            answer_failure(sender, parcels->pdata[i], api_find_entry(reply, "Failed", i));
    }
    return reply;
}

static void send_batch(struct sender *sender)
{
    if (!sender->parcels)
        return;
    api_call(&sender->api, "SendMessageBatch",
             json_pack("{so}", "Entries", g_steal_pointer(&sender->entries)), on_sent,
             g_steal_pointer(&sender->parcels));
    sender->bytes = 0;
    sender->sends++;
}

static void add_to_batch(struct sender *sender, struct parcel *parcel)
{
    g_autoptr(json_t) entry = json_object();
    size_t size = attributes_write(entry, parcel, sender->api.fifo);

    if (size > MAX_MESSAGE_BYTES) {
        g_autofree char *cause = g_strdup_printf(
            "it takes %zu bytes with its attributes, and SQS allows %zu", size, MAX_MESSAGE_BYTES);

        publisher_answer(sender->publisher, parcel, PUBLISHER_DEAD, cause);
        return;
    }
    if (sender->bytes + size > MAX_BATCH_BYTES)
        send_batch(sender);
    if (!sender->parcels) {
        sender->parcels = g_ptr_array_new();
        sender->entries = json_array();
    }
    json_object_update_new(entry, api_entry(sender->parcels->len));
    json_array_append(sender->entries, entry);
    g_ptr_array_add(sender->parcels, parcel);
    sender->bytes += size;
    if (sender->parcels->len == SQS_MAX_BATCH)
        send_batch(sender);
}

static bool step(void *state, GError **error)
{
    struct sender *sender = state;
    struct parcel *parcel;

    if (!api_work(&sender->api, error))
        return false;
    while (sender->api.link->up && sender->sends < MAX_SENDS &&
           (parcel = publisher_take(sender->publisher)))
        add_to_batch(sender, parcel);
    send_batch(sender);
    api_listen(&sender->api);
    return true;
}

static void close_sender(void *state)
{
    struct sender *sender = state;

    api_close(&sender->api);
}

const struct link_driver sqs_publisher = {sizeof(struct sender), open_sender, step, close_sender};
