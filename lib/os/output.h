/* Writing to our own stdout or stderr, whose reader may be slow, or may never read. */
#pragma once

#include "base/span.h"

#include <stdint.h>

/* How long to wait for slow readers. Several descriptors may share this state. */
struct output_wait {
    int64_t give_up_ms;  /* how long they get in all, once a stop is asked */
    bool is_renewed;     /* that time starts again whenever they read */
    int64_t deadline_ms; /* when that ends; 0 until it begins */
    int64_t stalled_ms;  /* so far, before a stop too */
};

/* Block until all is written. Returns 0 or an errno, which is ETIMEDOUT if it gave up. */
int output_write(int fd, struct span bytes, struct output_wait *wait);
