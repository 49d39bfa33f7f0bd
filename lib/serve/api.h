/* The routes. Each reads its parameters, and calls the same functions as the matching command. */
#pragma once

#include "serve/call.h"

/* A route appends to the answer's body, which is JSON unless it sets another type, or fails. */
typedef bool api_route(const struct call *call, GError **error);

/* inboxes.c */
api_route api_health, api_metrics, api_inboxes, api_processor, api_tenants;
api_route api_pause, api_drain, api_resume, api_settings, api_drop;

/* messages.c */
api_route api_messages, api_groups;

/* changes.c */
api_route api_retry, api_purge, api_replay, api_cancel, api_wake;

/* Each of these has a file of its own: repairing.c, waiting.c and sampler.c. */
api_route api_repair, api_wait, api_history;
