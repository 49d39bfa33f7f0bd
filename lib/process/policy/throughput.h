/* How many messages were finished lately. Begin with all members zero. */
#pragma once

#include <stdint.h>

struct throughput {
    int64_t since_ms; /* the start of this period */
    int64_t current;  /* messages finished in this period */
    int64_t previous; /* and in the previous period */
};

static inline void throughput_add(struct throughput *throughput, int64_t count)
{
    throughput->current += count;
}

/* Leave the last `ms` out of the measure, because no message could have finished in that time. */
static inline void throughput_skip(struct throughput *throughput, int64_t ms)
{
    throughput->since_ms += ms;
}

/*
 * How many messages finish in `period_ms`, which may differ from one call to the next. The answer
 * follows a rise in the pace at once, and a fall within two periods.
 */
int64_t throughput_in(struct throughput *throughput, int64_t period_ms, int64_t now_ms);
