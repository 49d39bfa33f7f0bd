/*
 * A small process that kills our children's process groups when we cannot: after kill -9, or
 * while we are frozen. It learns the groups, and its deadline, from memory that we share.
 */
#pragma once

#include "base/error.h"

#include <stdint.h>
#include <sys/types.h>

/* Call before any thread starts. `argv` is main's, which the watchdog wipes from its own title. */
bool watchdog_start(char **argv, size_t most_children, GError **error);

/* End the watchdog, and wait for it to exit. */
void watchdog_stop(void);

/*
 * Have every group killed at this time of clock_ms(), unless the deadline is moved first. 0 means
 * never. Safe from any thread.
 */
void watchdog_set_deadline(int64_t at_ms);

/* Whether a deadline has passed since the last watchdog_forget(). */
bool watchdog_fired(void);
void watchdog_forget(void);

/*
 * A free entry in shared memory for a child's process group id. Reset it to 0 when the group is
 * gone. NULL if there is no watchdog, or no entry is free.
 */
_Atomic pid_t *watchdog_place(void);
