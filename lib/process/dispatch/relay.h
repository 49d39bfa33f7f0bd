/*
 * Passing a child's stdout or stderr on to ours, whole lines at a time, so that the output of two
 * children never mixes within a line. Writing blocks: a slow reader slows the handlers, as in any
 * pipeline.
 */
#pragma once

#include "base/span.h"

#include <stdint.h>
#include <stdio.h>

struct relay {
    int to;           /* our descriptor, 1 or 2 */
    GString *partial; /* the line so far; NULL until there is one */
    FILE *spill;      /* a temporary file with the line's beginning, if it is long */
    size_t spilt;
};

void relay_write(struct relay *relay, struct span bytes);

/* Pass on a last line that has no newline, and free the relay's buffers. */
void relay_finish(struct relay *relay);

/* After TERM or INT, the reader of our output gets this long in all before writes fail. */
void relay_set_grace(int64_t ms);

/* The errno of the first failure to write our stdout, or 0. Nothing is written there after it. */
int relay_failure(void);

/* A clock that stops while we wait for our output's reader, which is not a handler's fault. */
int64_t relay_clock_ms(void);
