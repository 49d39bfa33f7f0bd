/* inbox-ctl erase. */
#pragma once

#include "select/command.h"

/*
 * Erase the selected messages, and wait for the handlers that still hold an erased message's key.
 * `timeout_ms` is negative for no limit. A timeout is INBOX_ERROR_NOT_FOUND, and leaves only those
 * keys to be erased.
 */
bool erase_run(struct selection *selection, int64_t timeout_ms, GError **error);
