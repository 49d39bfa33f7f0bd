/* Erasing. */
#pragma once

#include "select/command.h"

/*
 * Erase the selection, and wait for handlers that hold an erased message's key. `timeout_ms` is
 * below 0 for no limit. At the timeout, which is INBOX_ERROR_NOT_FOUND, only such keys are left.
 */
bool erase_run(struct selection *selection, int64_t timeout_ms, GError **error);
