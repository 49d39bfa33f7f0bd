#include "ctl/poll_timer.h"

#include "base/units.h"
#include "os/signals.h"

struct poll_timer poll_timer_begin(int64_t timeout_ms)
{
    return (struct poll_timer){clock_ms(), timeout_ms};
}

int64_t poll_timer_spent_ms(const struct poll_timer *timer)
{
    return clock_ms() - timer->began_ms;
}

bool poll_timer_wait(const struct poll_timer *timer)
{
    int64_t spent_ms = poll_timer_spent_ms(timer);
    int64_t pause_ms = CLAMP(spent_ms / 4, 20, 500);

    if (timer->timeout_ms >= 0)
        pause_ms = MIN(pause_ms, timer->timeout_ms - spent_ms);
    return pause_ms > 0 && signals_sleep(pause_ms);
}
