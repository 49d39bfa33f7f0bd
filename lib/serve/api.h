/*
 * The routes that use the database. Each reads its parameters, and calls what a command would.
 * Those that change messages are in changes.c, and the wait is in waiting.c.
 */
#pragma once

#include "serve/call.h"

/* It appends to the body, which is JSON unless it says otherwise, or fails. */
typedef bool api_route(const struct call *call, GError **error);

api_route api_health, api_metrics, api_inboxes;
api_route api_processor, api_pause, api_drain, api_resume, api_settings, api_drop;
api_route api_messages, api_wait;
api_route api_retry, api_purge, api_replay, api_cancel;
