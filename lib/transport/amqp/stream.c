#include "transport/amqp/stream.h"

#include "base/log.h"
#include "transport/amqp/epoch.h"
#include "transport/amqp/probe.h"
#include "transport/amqp/properties.h"
#include "transport/amqp/records.h"

struct stream_reader {
    struct session *session;
    const char *queue;
    char *records;   /* the name of the stream that holds the group's positions */
    GQueue unstored; /* struct position, oldest first */
    int64_t epoch;   /* of the stream that `stored` is in */
    struct position stored;
    bool unsaved;
    bool located;
};

static bool name_records(struct stream_reader *stream, GError **error)
{
    const char *group = url_text(stream->session->link->url, "group");

    if (!group)
        group = g_getenv("INBOX_CONSUMER");
    if (!group || !*group)
        return error_set(error, INBOX_ERROR_USAGE,
                         "the queue '%s' is a stream: add &group=NAME to the URL, so that the "
                         "source can save its position under that name",
                         stream->queue);
    stream->records = g_strdup_printf("%s.position.%s", stream->queue, group);
    return strlen(stream->records) <= PROPERTIES_MAX_SHORT ||
           error_set(error, INBOX_ERROR_USAGE,
                     "the name '%s' is too long for a queue: add a shorter &group=NAME to the URL",
                     stream->records);
}

/* A record is "EPOCH OFFSET DIGEST". Any other text is no position. */
static void parse_position(struct stream_reader *stream, const char *record)
{
    g_auto(GStrv) words = g_strsplit(record, " ", 0);

    if (g_strv_length(words) != 3)
        return;
    stream->epoch = g_ascii_strtoll(words[0], NULL, 10);
    stream->stored.offset = g_ascii_strtoll(words[1], NULL, 10);
    g_strlcpy(stream->stored.digest, words[2], sizeof stream->stored.digest);
}

static bool load_position(struct stream_reader *stream, GError **error)
{
    g_autoptr(GString) record = g_string_new(NULL);

    if (records_read(stream->session, stream->records, record, error)) {
        parse_position(stream, record->str);
        return true;
    }
    g_prefix_error(error,
                   "cannot save the position of the stream '%s' in the queue '%s': ", stream->queue,
                   stream->records);
    return false;
}

static void restart(struct stream_reader *stream, const char *cause)
{
    log_warn("stream_restarted",
             "the stream '%s' no longer has the last message that was stored, at offset "
             "%" G_GINT64_FORMAT ": %s; reading from its first message",
             stream->queue, stream->stored.offset, cause);
    stream->stored = (struct position){.offset = NO_OFFSET};
}

static bool check_position(struct stream_reader *stream, int64_t epoch, GError **error)
{
    struct position found;

    if (stream->stored.offset == NO_OFFSET)
        return true;
    if (epoch != stream->epoch) {
        restart(stream, "it was deleted and created again");
        return true;
    }
    if (!probe_at(stream->session, stream->queue,
                  number_argument(STREAM_OFFSET, stream->stored.offset), &found, error))
        return false;
    if (found.offset > stream->stored.offset)
        restart(stream, "its retention has deleted messages, perhaps unread ones");
    else if (found.offset != stream->stored.offset ||
             !g_str_equal(found.digest, stream->stored.digest))
        restart(stream, "either it was deleted and created again, or the broker has lost messages");
    return true;
}

bool stream_locate(struct stream_reader *stream, GError **error)
{
    int64_t epoch = stream->epoch;

    if (!probe_renew_channel(stream->session, error) ||
        !epoch_find(stream->session, stream->queue, &epoch, error) ||
        !check_position(stream, epoch, error))
        return false;
    stream->epoch = epoch;
    stream->located = true;
    return true;
}

bool stream_is_located(const struct stream_reader *stream)
{
    return stream->located;
}

struct stream_reader *stream_open(struct session *session, const char *queue, GError **error)
{
    struct stream_reader *stream = g_new(struct stream_reader, 1);
    bool has_messages;

    /* Save the position again at once, or the markers of idle runs would push it out. */
    *stream = (struct stream_reader){
        .session = session, .queue = queue, .stored.offset = NO_OFFSET, .unsaved = true};
    if (name_records(stream, error) && load_position(stream, error) &&
        probe_has_messages(session, queue, &has_messages, error) &&
        (!has_messages || stream_locate(stream, error)))
        return stream;
    stream_free(stream);
    return NULL;
}

amqp_table_entry_t stream_start(const struct stream_reader *stream)
{
    return stream->located && stream->stored.offset != NO_OFFSET
               ? number_argument(STREAM_OFFSET, stream->stored.offset + 1)
               : text_argument(STREAM_OFFSET, "first");
}

void stream_received(struct stream_reader *stream, const amqp_basic_properties_t *properties,
                     struct span body, struct delivery *delivery)
{
    struct position position = position_of(properties, body);
    g_autofree char *id =
        g_strdup_printf("%s:%" G_GINT64_FORMAT ":%" G_GINT64_FORMAT ":%s", stream->queue,
                        stream->epoch, position.offset, position.digest);

    delivery->last_resort_id = g_string_chunk_insert(delivery->arena, id);
    g_queue_push_tail(&stream->unstored, g_memdup2(&position, sizeof position));
}

void stream_stored(struct stream_reader *stream)
{
    g_autofree struct position *position = g_queue_pop_head(&stream->unstored);

    stream->stored = *position;
    stream->unsaved = true;
}

bool stream_save(struct stream_reader *stream, GError **error)
{
    g_autofree char *record = NULL;

    if (!stream->unsaved)
        return true;
    stream->unsaved = false;
    record = g_strdup_printf("%" G_GINT64_FORMAT " %" G_GINT64_FORMAT " %s", stream->epoch,
                             stream->stored.offset, stream->stored.digest);
    return records_append(stream->session, stream->records, record, error);
}

void stream_free(struct stream_reader *stream)
{
    g_queue_clear_full(&stream->unstored, g_free);
    g_free(stream->records);
    g_free(stream);
}
