/*
 * One turn of the worker's loop: the time, and what the worker may do. The loop sets it, and the
 * other parts only ask for the next turn, through the two functions below.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct turn {
    int64_t now_ms;
    int64_t wake_ms; /* when the next turn comes, unless an event brings it sooner */

    bool may_start;    /* new attempts may start */
    bool may_go_on;    /* an attempt that has begun may start its next process */
    bool is_recalling; /* items were just barred (bars.h): give back any that have not begun */
    bool is_ending;    /* the run will start nothing more */
    bool is_stopping;  /* the run is ending for a signal or a failure, so --grace applies */
};

/* Ask for a turn no later than `at_ms`; 0 asks for none. A request lasts until the next turn. */
static inline void turn_wake_at(struct turn *turn, int64_t at_ms)
{
    if (at_ms)
        turn->wake_ms = MIN(turn->wake_ms, at_ms);
}

/* Whether `at_ms` has come. If it has not, ask for a turn at that time. */
static inline bool turn_has_reached(struct turn *turn, int64_t at_ms)
{
    if (at_ms > turn->now_ms)
        turn_wake_at(turn, at_ms);
    return at_ms <= turn->now_ms;
}
