/* The queue, exchange and binding that a URL names. */
#pragma once

#include "transport/amqp/session.h"

/*
 * Validate the URL, connect a zeroed session, and check that the URL's queue and exchange exist.
 * With `declare` in the URL, create what is missing; what exists is left as it is, whatever its
 * settings. This blocks, and session_close() must follow even if it fails. If it sets
 * `session->is_unchecked`, the queue or exchange may still be missing.
 */
bool topology_open_session(struct session *session, struct link *link, GError **error);
