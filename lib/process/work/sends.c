#include "process/work/sends.h"

#include "base/text.h"
#include "message/envelope.h"

static struct sends *need(struct sends **sends)
{
    if (!*sends) {
        *sends = g_new0(struct sends, 1);
        (*sends)->arrivals = g_array_new(false, false, sizeof(struct arrival));
        (*sends)->arenas = g_slist_prepend(NULL, g_string_chunk_new(512));
    }
    return *sends;
}

void sends_free(struct sends *sends)
{
    g_array_unref(sends->arrivals);
    g_slist_free_full(sends->arenas, (GDestroyNotify)g_string_chunk_free);
    g_free(sends->fault);
    g_free(sends);
}

static bool check_sizes(size_t bytes, size_t spent, GError **error)
{
    if (bytes > MESSAGE_DEFAULT_MAX_BYTES)
        return error_set(error, INBOX_ERROR_DATA, "longer than the limit of 32 MiB");
    return spent <= SENDS_MAX_BYTES || error_set(error, INBOX_ERROR_DATA, SENDS_TOO_MANY);
}

static bool check_single(struct span envelope, GError **error)
{
    return !span_begins_like(envelope, "[") ||
           error_set(error, INBOX_ERROR_DATA, "it is an array: write a line for each envelope");
}

static bool check_inbox(const char *inbox, GError **error)
{
    return !inbox || text_is_name(inbox, MESSAGE_MAX_NAME) ||
           error_set(error, INBOX_ERROR_DATA, "inbox must be a name of 1 to 255 bytes");
}

void sends_add(struct sends **list, struct span envelope, const char *inbox,
               const char *traceparent, size_t *spent)
{
    struct sends *sends = need(list);
    GStringChunk *arena = sends->arenas->data;
    g_autoptr(GError) error = NULL;
    struct arrival arrival = {0};
    struct message *message = &arrival.message;

    if (sends->fault)
        return;
    spent = spent ? spent : &sends->bytes;
    *spent += sizeof arrival + envelope.length;
    if (!check_sizes(envelope.length, *spent, &error) || !check_single(envelope, &error) ||
        !envelope_parse(envelope, arena, message, NULL, &error) ||
        !message_check(message, &error) || !check_inbox(message->inbox, &error)) {
        sends->fault = g_strconcat("invalid send: ", error->message, NULL);
        return;
    }
    if (!message->inbox)
        message->inbox = inbox;
    if (!message->traceparent && traceparent)
        message->traceparent = g_string_chunk_insert_const(arena, traceparent);
    g_array_append_val(sends->arrivals, arrival);
}

void sends_forward(struct sends **list, const struct message *message, const char *inbox,
                   const char *traceparent)
{
    struct sends *sends = need(list);
    struct arrival arrival = {.message = *message};

    arrival.message.inbox = inbox;
    if (traceparent)
        arrival.message.traceparent = g_string_chunk_insert(sends->arenas->data, traceparent);
    g_array_append_val(sends->arrivals, arrival);
}

void sends_merge(struct sends **to, struct sends *from)
{
    struct sends *sends = need(to);

    g_array_append_vals(sends->arrivals, from->arrivals->data, from->arrivals->len);
    sends->arenas = g_slist_concat(g_steal_pointer(&from->arenas), sends->arenas);
    sends_free(from);
}
