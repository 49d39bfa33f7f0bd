/* How many messages were finished lately. Begin with all members zero. */
#pragma once

#include <stdint.h>

struct throughput {
    int64_t since_ms; /* the start of this period */
    int64_t current;  /* finished in it */
    int64_t previous; /* and in the one before */
};

static inline void throughput_add(struct throughput *throughput, int64_t count)
{
    throughput->current += count;
}

/* Nothing could have finished in the last `ms`, which therefore do not count. */
static inline void throughput_skip(struct throughput *throughput, int64_t ms)
{
    throughput->since_ms += ms;
}

/*
 * How many finish in `period_ms`, which may differ from one call to the next. The answer follows a
 * rise at once, and a fall within two periods.
 */
int64_t throughput_in(struct throughput *throughput, int64_t period_ms, int64_t now_ms);
