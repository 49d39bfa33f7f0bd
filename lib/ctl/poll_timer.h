/* The pace and the timeout of polling while a command waits for workers. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct poll_timer {
    int64_t began_ms;
    int64_t timeout_ms; /* below 0 for no limit */
};

struct poll_timer poll_timer_begin(int64_t timeout_ms);

/* Sleep until the next poll. False when the time is up, or a signal asks the tool to stop. */
bool poll_timer_wait(const struct poll_timer *timer);

int64_t poll_timer_spent_ms(const struct poll_timer *timer);
