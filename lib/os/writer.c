#include "os/writer.h"

#include <errno.h>
#include <fcntl.h>
#include <glib-unix.h>
#include <unistd.h>

void writer_init(struct writer *writer, int fd)
{
    *writer = (struct writer){.buffer = g_string_new(NULL), .fd = fd};
}

void writer_init_inherited(struct writer *writer, int fd)
{
    writer_init(writer, fd);
    writer->is_inherited = true;
    writer->inherited_flags = fcntl(fd, F_GETFL);
    if (!isatty(fd))
        fcntl(fd, F_SETFL, writer->inherited_flags | O_NONBLOCK);
}

size_t writer_backlog(const struct writer *writer)
{
    return writer->buffer->len - writer->sent;
}

/* Replace the descriptor with /dev/null, so that a later socket cannot become stdout. */
static void close_inherited(const struct writer *writer)
{
    int null = open("/dev/null", O_WRONLY | O_CLOEXEC);

    fcntl(writer->fd, F_SETFL, writer->inherited_flags);
    dup2(null, writer->fd);
    close(null);
}

void writer_close(struct writer *writer)
{
    g_clear_handle_id(&writer->watch, g_source_remove);
    if (writer->fd >= 0 && writer->is_inherited)
        close_inherited(writer);
    else if (writer->fd >= 0)
        close(writer->fd);
    writer->fd = -1;
}

static gboolean on_writable(G_GNUC_UNUSED int fd, G_GNUC_UNUSED GIOCondition condition, void *data)
{
    writer_flush(data);
    return G_SOURCE_CONTINUE;
}

static void write_some(struct writer *writer)
{
    ssize_t written = write(writer->fd, writer->buffer->str + writer->sent, writer_backlog(writer));

    if (written >= 0) {
        writer->sent += (size_t)written;
    } else if (errno != EAGAIN && errno != EINTR) {
        writer->write_errno = errno;
        writer_close(writer);
    }
}

void writer_write(struct writer *writer)
{
    if (writer->fd >= 0 && writer_backlog(writer))
        write_some(writer);
    if (writer->fd < 0)
        writer->sent = writer->buffer->len;
    /*
     * Compact the buffer only once a fifth of it is sent, so that a long write takes linear time.
     */
    if (writer->sent >= writer_backlog(writer) / 4) {
        g_string_erase(writer->buffer, 0, (gssize)writer->sent);
        writer->sent = 0;
    }
}

void writer_flush(struct writer *writer)
{
    writer_write(writer);
    if (writer_backlog(writer)) {
        if (!writer->watch)
            writer->watch = g_unix_fd_add(writer->fd, G_IO_OUT, on_writable, writer);
    } else if (writer->closing) {
        writer_close(writer);
    } else {
        g_clear_handle_id(&writer->watch, g_source_remove);
    }
}

void writer_finish(struct writer *writer)
{
    writer->closing = true;
    writer_flush(writer);
}

void writer_clear(struct writer *writer)
{
    if (!writer->buffer)
        return;
    writer_close(writer);
    g_string_free(g_steal_pointer(&writer->buffer), true);
}
