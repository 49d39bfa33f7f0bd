#include "process/dispatch/stream_input.h"

#include "process/trace/trace.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

void stream_input_init(struct stream_input *input, struct writer *writer)
{
    *input = (struct stream_input){writer, .by_seq = g_hash_table_new(g_int64_hash, g_int64_equal)};
    fcntl(writer->fd, F_SETPIPE_SZ, STREAM_PIPE_BYTES);
}

void stream_input_clear(struct stream_input *input)
{
    g_hash_table_unref(input->by_seq);
    *input = (struct stream_input){0};
}

void stream_input_send(struct stream_input *input, const GPtrArray *items)
{
    GString *buffer = input->writer->buffer;

    for (guint i = 0; i < items->len; i++) {
        struct item *item = items->pdata[i];
        size_t before = buffer->len;

        trace_append_envelope(buffer, item);
        item->input_at = input->bytes;
        input->bytes += (int64_t)(buffer->len - before);
        item_push(&input->unanswered, item);
    }
    input->given += items->len;
    writer_flush(input->writer);
}

/* Most streams answer in order, so the index is only built once one does not. */
struct item *stream_input_find(struct stream_input *input, int64_t seq)
{
    struct item *oldest = g_queue_peek_head(&input->unanswered);

    if (oldest && oldest->outcome.seq == seq)
        return oldest;
    for (GList *link = input->unanswered.tail;
         link && g_hash_table_size(input->by_seq) < input->unanswered.length; link = link->prev) {
        struct item *item = link->data;

        g_hash_table_insert(input->by_seq, &item->outcome.seq, item);
    }
    return g_hash_table_lookup(input->by_seq, &seq);
}

void stream_input_take_out(struct stream_input *input, struct item *item)
{
    g_queue_unlink(&input->unanswered, &item->link);
    if (g_hash_table_size(input->by_seq))
        g_hash_table_remove(input->by_seq, &item->outcome.seq);
}

/* Once the pipe is closed, there is no way to tell what is left in it, so that counts as read. */
static int64_t count_unread_bytes(const struct stream_input *input)
{
    int in_pipe = 0;

    ioctl(input->writer->fd, FIONREAD, &in_pipe);
    return in_pipe + (int64_t)writer_backlog(input->writer);
}

bool stream_input_is_read(const struct stream_input *input)
{
    return count_unread_bytes(input) == 0;
}

int64_t stream_input_count_unread(const struct stream_input *input, const struct item **first)
{
    int64_t read_bytes = input->bytes - count_unread_bytes(input);
    int64_t count = 0;

    for (const GList *link = input->unanswered.tail;
         link && ((const struct item *)link->data)->input_at >= read_bytes; link = link->prev) {
        *first = link->data;
        count++;
    }
    return count;
}

/*
 * Move what is in the pipe back to the front of the writer's buffer. Reads of a pipe do not
 * interleave, so one read that is large enough for the whole pipe leaves no gap in what the process
 * has read. The pipe is opened anew for this, since the process's own end must stay blocking.
 */
static bool empty_pipe(struct writer *writer)
{
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", writer->fd);
    int size = fcntl(writer->fd, F_GETPIPE_SZ);
    int fd = size > 0 ? open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
    g_autofree char *bytes = NULL;
    ssize_t got;

    if (fd < 0)
        return false;
    bytes = g_malloc((size_t)size);
    got = read(fd, bytes, (size_t)size);
    close(fd);
    if (got > 0)
        g_string_insert_len(writer->buffer, (gssize)writer->sent, bytes, got);
    return true;
}

void stream_input_recall(struct stream_input *input, GQueue *recalled)
{
    struct writer *writer = input->writer;

    if (input->unanswered.length < 2 || !empty_pipe(writer))
        return;
    while (input->unanswered.length > 1) {
        struct item *last = g_queue_peek_tail(&input->unanswered);
        size_t length = (size_t)(input->bytes - last->input_at);

        if (length > writer_backlog(writer))
            break;
        g_string_truncate(writer->buffer, writer->buffer->len - length);
        input->bytes = last->input_at;
        input->given--;
        stream_input_take_out(input, last);
        g_queue_push_head_link(recalled, &last->link);
    }
    writer_flush(writer);
}
