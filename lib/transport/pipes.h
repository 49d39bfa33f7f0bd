/* A transport's pipes from and to the tool that runs it. Neither blocks the broker's loop. */
#pragma once

#include "os/lines.h"
#include "os/writer.h"
#include "transport/link.h"

struct pipes {
    struct lines in;   /* from stdin */
    struct writer out; /* append to its buffer, then call pipes_write() */
};

void pipes_init(struct pipes *pipes, int out_fd, size_t line_limit);

/* Read what stdin has now, for lines_next(&pipes->in, ...). */
void pipes_read(struct pipes *pipes);

/* Write what fits now. `link` wakes when more can be written, or at once if the write failed. */
void pipes_write(struct pipes *pipes, struct link *link);

void pipes_clear(struct pipes *pipes);
