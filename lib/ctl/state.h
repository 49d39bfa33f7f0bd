/* Pausing, resuming and draining. */
#pragma once

#include "store/control.h"

/*
 * Set the state of one inbox, or of all if `inbox` is NULL. Unless the state is RUN_RUNNING, then
 * wait until each inbox is paused with nothing in flight. `timeout_ms` is negative for no limit.
 *
 * INBOX_ERROR_NOT_FOUND means that there is no such inbox, unless `*unsettled` is set. Then the
 * wait ended early: on a timeout or a signal, which leaves the new state in place, or because
 * someone resumed the inbox.
 */
bool state_change(struct store *store, const char *inbox, enum run_state state, int64_t timeout_ms,
                  bool *unsettled, GError **error);
