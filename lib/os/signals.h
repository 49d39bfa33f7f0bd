/*
 * Signals as events. TERM and INT are blocked and left pending for good, so any thread or loop can
 * ask whether the process was told to stop, and none consumes the signal.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* For a tool that stops gracefully: call after cli_parse(), before any thread. Ignores SIGPIPE. */
void signals_init(void);

/*
 * A descriptor that is readable once TERM or INT arrives. Never read it. -1 without signals_init().
 */
int signals_stop_fd(void);

bool signals_stop_asked(void);

/* Sleep for `ms`. Returns false as soon as a stop is requested. */
bool signals_sleep(int64_t ms);
