/*
 * Passing a child's stdout or stderr on to ours, whole lines at a time, so that two children never
 * mix within one. Writing blocks: a slow reader slows the handlers, as in any pipeline.
 */
#pragma once

#include "base/span.h"

#include <stdint.h>
#include <stdio.h>

struct relay {
    int to;           /* our descriptor, 1 or 2 */
    GString *partial; /* the line so far; NULL until there is one */
    FILE *spill;      /* its beginning, if it is long */
    size_t spilt;
};

void relay_write(struct relay *relay, struct span bytes);

/* Pass on a last line that has no newline, and free the rest. */
void relay_finish(struct relay *relay);

/* Once a stop is asked, a reader gets this long before it counts as failed. */
void relay_set_grace(int64_t ms);

/* The errno of the first failure to write our stdout, or 0. Nothing is written there after it. */
int relay_failure(void);

/* A clock that stands still while we wait for a reader, since that is no handler's slowness. */
int64_t relay_clock_ms(void);
