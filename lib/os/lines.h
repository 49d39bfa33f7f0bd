/* Lines from a descriptor, in bounded memory. */
#pragma once

#include "base/span.h"

#include <sys/types.h>

struct lines {
    GString *buffer;
    size_t start;    /* of the first line not yet given out */
    size_t searched; /* there is no newline between `start` and here */
    size_t limit;
    bool skipping; /* discarding the rest of a line that was too long */
    bool ended;    /* the last read met the end, or failed */
};

enum line_status {
    LINE_NONE, /* read more, unless `ended` */
    LINE_READY,
    LINE_TOO_LONG, /* reported once, as soon as the limit is passed; the line is dropped */
};

void lines_init(struct lines *lines, size_t limit);
void lines_clear(struct lines *lines);

/*
 * Call read() once, and pass on its result and errno. This invalidates the lines returned so far.
 */
ssize_t lines_read(struct lines *lines, int fd);

/* The next line, without its newline. Once `ended` is set, the last line needs no newline. */
enum line_status lines_next(struct lines *lines, struct span *line);
