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

    bool may_start;    /* new attempts */
    bool may_go_on;    /* an attempt that has begun, to its next process */
    bool is_recalling; /* some items have just been barred, so ways give back what has not begun */
    bool is_ending;    /* the run will start nothing more */
    bool is_stopping;  /* it is ending for a signal or a failure, and within the grace */
};

/* Ask for a turn no later than this; 0 asks for none. Each turn forgets what the last was asked. */
static inline void turn_wake_at(struct turn *turn, int64_t at_ms)
{
    if (at_ms)
        turn->wake_ms = MIN(turn->wake_ms, at_ms);
}

/* Whether this time has come. If it has not, ask for a turn when it does. */
static inline bool turn_has_reached(struct turn *turn, int64_t at_ms)
{
    if (at_ms > turn->now_ms)
        turn_wake_at(turn, at_ms);
    return at_ms <= turn->now_ms;
}
