/* The queue, exchange and binding that a URL names. */
#pragma once

#include "transport/amqp/session.h"

/*
 * Check what the URL names, and then connect a zeroed session. With `declare`, create what is
 * missing; what exists is left as it is, whatever its settings. It blocks, and session_close() must
 * follow even if it fails. If the session `is_unchecked`, something may be missing all the same.
 */
bool topology_open_session(struct session *session, struct link *link, GError **error);
