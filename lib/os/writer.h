/* Buffered writing to a reader that may be slow, or may never read. Nothing here blocks. */
#pragma once

#include <glib.h>
#include <stdbool.h>

struct writer {
    GString *buffer; /* append here, then call writer_flush() or writer_write() */
    size_t sent;
    int fd;          /* -1 once closed, by us or by the reader; later output is dropped */
    int write_errno; /* 0 unless a write failed */

    /* Private. */
    guint watch;
    bool closing;
    bool is_inherited;
    int inherited_flags;
};

/* Take over `fd`, which must not block. */
void writer_init(struct writer *writer, int fd);

/*
 * Take over a descriptor that this process was started with, such as stdout. It is made
 * non-blocking unless it is a terminal, so writes to a terminal may block. Closing restores its
 * flags, and leaves /dev/null open under its number.
 */
void writer_init_inherited(struct writer *writer, int fd);

/* Write what fits now, and the rest from GLib's main loop. */
void writer_flush(struct writer *writer);

/* Flush, and close once all is written. */
void writer_finish(struct writer *writer);

/* Write what fits now. A caller with its own loop calls again when `fd` can take the backlog. */
void writer_write(struct writer *writer);

/* The bytes still unwritten. */
size_t writer_backlog(const struct writer *writer);

/* Close at once, so that the reader sees the end. The backlog is never written. */
void writer_close(struct writer *writer);

void writer_clear(struct writer *writer);
