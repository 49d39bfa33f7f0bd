#include "ingest/check_in.h"

#include "base/units.h"

#include <glib.h>

#define CHECK_IN_MS 10000

struct check_in_timer check_in_timer_new(bool is_broker)
{
    return (struct check_in_timer){.next_ms = is_broker ? 0 : NEVER, .ready_from_ms = NEVER};
}

void check_in_timer_observe(struct check_in_timer *timer, enum source_activity activity)
{
    int64_t now_ms = clock_ms();

    if (timer->next_ms == NEVER)
        timer->next_ms = now_ms + CHECK_IN_MS;
    /* A source that never reports being ready is assumed to be ready after one interval. */
    if (activity == SOURCE_STARTED)
        timer->ready_from_ms = now_ms + CHECK_IN_MS;
    else if (activity == SOURCE_READY)
        timer->ready_from_ms = now_ms;
    else if (activity == SOURCE_ABSENT)
        timer->ready_from_ms = NEVER;
    if ((activity == SOURCE_READY || activity == SOURCE_DELIVERED) && now_ms >= timer->next_ms)
        timer->is_owed = true;
}

int64_t check_in_timer_due_ms(const struct check_in_timer *timer)
{
    return timer->is_owed ? 0 : MAX(timer->next_ms, timer->ready_from_ms);
}

void check_in_timer_record(struct check_in_timer *timer)
{
    timer->is_owed = false;
    timer->next_ms = clock_ms() + CHECK_IN_MS;
}
