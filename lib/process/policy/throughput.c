#include "process/policy/throughput.h"

#include <glib.h>

int64_t throughput_in(struct throughput *throughput, int64_t period_ms, int64_t now_ms)
{
    int64_t age_ms = now_ms - throughput->since_ms;

    if (age_ms >= period_ms) {
        throughput->previous = throughput->current * period_ms / age_ms;
        throughput->current = 0;
        throughput->since_ms = now_ms;
    }
    return MAX(throughput->current, throughput->previous);
}
