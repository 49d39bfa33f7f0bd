/*
 * Signals as events. TERM and INT are blocked and left pending for good, so any thread or loop can
 * ask whether the process was told to stop, and none consumes the signal.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* For a tool that stops gracefully: call after cli_parse(), before any thread. Ignores SIGPIPE. */
void signals_init(void);

/* Readable from the moment a stop is asked; never read it. -1 without signals_init(). */
int signals_stop_fd(void);

bool signals_stop_asked(void);

/* Sleep. False, at once, if a stop is asked. */
bool signals_sleep(int64_t ms);
