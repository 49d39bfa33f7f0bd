/* Cancelling, and waiting for the handlers that this stops. */
#pragma once

#include "select/command.h"

/*
 * After a CHANGE_STOP, wait until the workers have let go of the messages in `stopping`. `inbox` is
 * NULL for all inboxes, and `timeout_ms` is negative for no limit. `*too_late` is how many of the
 * messages finished before they could be stopped. A timeout is INBOX_ERROR_NOT_FOUND, and does not
 * undo the cancel.
 */
bool cancel_await(struct store *store, const char *inbox, GArray *stopping, int64_t timeout_ms,
                  int64_t *too_late, GError **error);

/* inbox-ctl cancel. With `running`, also cancel leased messages, and wait for them to stop. */
bool cancel_run(struct selection *selection, const struct cli *cli, bool running,
                int64_t timeout_ms, GError **error);
