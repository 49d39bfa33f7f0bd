/* Writing to a child that may be slow or deaf, without blocking the main loop. */
#pragma once

#include <glib.h>
#include <stdbool.h>

struct writer {
    GString *buffer; /* append here, then call writer_flush() */
    size_t sent;
    int fd; /* -1 once closed, by us or by the reader; later output is dropped */
    guint watch;
    bool closing;
};

/* Take over `fd`, which must not block. */
void writer_init(struct writer *writer, int fd);

/* Write what fits now, and the rest from the main loop. */
void writer_flush(struct writer *writer);

/* Flush, and close once all is written. */
void writer_finish(struct writer *writer);

/* The bytes still unwritten. */
size_t writer_backlog(const struct writer *writer);

void writer_clear(struct writer *writer);
