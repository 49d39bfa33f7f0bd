/* Cancelling, and waiting for the handlers that this stops. */
#pragma once

#include "select/command.h"

/*
 * After a CHANGE_STOP of one inbox, or with NULL of all: wait until the workers have let go of its
 * `stopping`. `*too_late` is how many of those had finished by then. `timeout_ms` is below 0
 * for no limit. After the timeout, which is INBOX_ERROR_NOT_FOUND, they are still stopped.
 */
bool cancel_await(struct store *store, const char *inbox, GArray *stopping, int64_t timeout_ms,
                  int64_t *too_late, GError **error);

/* The command. With `running` it cancels what is leased too, and waits. */
bool cancel_run(struct selection *selection, const struct cli *cli, bool running,
                int64_t timeout_ms, GError **error);
