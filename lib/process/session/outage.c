#include "process/session/outage.h"

#define GIVE_UP_MS 5000

bool outage_add(struct outage *outage, const GError *error, int64_t now_ms)
{
    if (outage->failures++ == 0)
        outage->since_ms = now_ms;
    g_clear_error(&outage->last);
    outage->last = g_error_copy(error);
    return (outage->failures & (outage->failures - 1)) == 0;
}

bool outage_is_long(const struct outage *outage, int64_t now_ms)
{
    return outage->failures && now_ms - outage->since_ms >= GIVE_UP_MS;
}

bool outage_end(struct outage *outage)
{
    bool was_on = outage->failures;

    g_clear_error(&outage->last);
    outage->failures = 0;
    return was_on;
}
