/* Writing to our own stdout or stderr, whose reader may be slow, or may never read. */
#pragma once

#include "base/span.h"

#include <stdint.h>

/* How long to wait for slow readers. Several descriptors may share this state. */
struct output_wait {
    int64_t give_up_ms;  /* how long readers get in total, once a stop is requested */
    bool is_renewed;     /* `give_up_ms` starts again whenever a reader makes room */
    int64_t deadline_ms; /* when `give_up_ms` runs out; 0 until it starts */
    int64_t stalled_ms;  /* the total time spent waiting, including before a stop */
};

/* Block until all is written. Returns 0 or an errno, which is ETIMEDOUT if it gave up. */
int output_write(int fd, struct span bytes, struct output_wait *wait);
